"""TEST: series tokens aligned to a language model's words."""
