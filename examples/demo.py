"""Fit TEST on GunPoint through GPT-2, score it beside 1-NN DTW, and draw a series' nearest words."""

from pathlib import Path

from matplotlib.figure import Figure

from tsllm_nb import TESTClassifier, load_dataset
from tsllm_nb.classic import dtw
from tsllm_nb.plots.words import plot_words

X, y = load_dataset("GunPoint", split="train")
X_test, y_test = load_dataset("GunPoint", split="test")

model = TESTClassifier(llm="openai-community/gpt2", random_state=0).fit(X, y)
print(f"GunPoint, accuracy on {len(X_test)} test series")
print(f"  TEST through a frozen GPT-2: {model.score(X_test, y_test):.3f}")
print(f"  1-NN DTW:                    {dtw().fit(X, y).score(X_test, y_test):.3f}")

figure = Figure(figsize=(7.5, 3.2), dpi=120, layout="constrained")
plot_words(X_test[0], model.nearest_words(X_test[0]), figure.subplots()).set_ylabel("hand position")
picture = Path("output/nearest_words.png")
picture.parent.mkdir(exist_ok=True)
figure.savefig(picture)
print(f"Saved {picture}")
