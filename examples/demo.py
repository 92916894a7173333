"""Fit TEST on GunPoint through GPT-2, score it beside 1-NN DTW, and have GPT-2 name and describe a series."""

from pathlib import Path

from matplotlib.figure import Figure

from tsllm_nb import LanguageModel, TESTClassifier, TESTDescriber, load_dataset
from tsllm_nb.classic import dtw
from tsllm_nb.plots.style import literal
from tsllm_nb.plots.words import plot_words

X, y = load_dataset("GunPoint", split="train")
X_test, y_test = load_dataset("GunPoint", split="test")
llm = LanguageModel("openai-community/gpt2")

model = TESTClassifier(llm, random_state=0).fit(X, y)
print(f"GunPoint, accuracy on {len(X_test)} test series")
print(f"  TEST through a frozen GPT-2: {model.score(X_test, y_test):.3f}")
print(f"  1-NN DTW:                    {dtw().fit(X, y).score(X_test, y_test):.3f}")

(description,) = TESTDescriber.pretrained(llm).describe(X_test[:1])
print(f'GPT-2 describes the first: "{description}"')

figure = Figure(figsize=(7.5, 3.4), dpi=120, layout="constrained")
plot_words(X_test[0], model.nearest_words(X_test[0]), figure.subplots()).set_ylabel("hand position")
figure.supxlabel(f'GPT-2 writes: "{literal(description)}"', size=10, style="italic")
picture = Path("output/nearest_words.png")
picture.parent.mkdir(exist_ok=True)
figure.savefig(picture)
print(f"Saved {picture}")
