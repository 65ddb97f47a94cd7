"""Run `python evaluate.py --help` for the options."""

from faceuq.cli.scripts import evaluate

if __name__ == "__main__":
    evaluate()
