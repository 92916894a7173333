project:
  type: website

execute:
  enabled: false # the pages show the stored outputs

format:
  html:
    theme: cosmo
    toc: true
    code-overflow: wrap

website:
  sidebar:
    style: docked
    search: true
    collapse-level: 1
    # nbdev's own sidebar drops the folders' numbers from its paths, so its links are dead.
    contents:
      - index.ipynb
      - { section: Foundations, contents: "1_foundations/*" }
      - { section: TEST, contents: "2_test/*" }
      - { section: Transformer + DYAN, contents: "3_dyan/*" }
      - { section: Practice, contents: "4_practice/*" }
      - { section: Reference, contents: "5_reference/**" }

metadata-files: [nbdev.yml]
