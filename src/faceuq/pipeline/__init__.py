"""The stages in their order, from objects and without Hydra: check, measure, then evaluate or fit."""
