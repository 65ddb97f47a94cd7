"""`evaluate.py` as a module, for `faceuq study` to start wherever faceuq is installed."""

from .scripts import evaluate

if __name__ == "__main__":
    evaluate()
