"""Calibrated confidence: the probe, the calibrator, the policy and the verifier that holds them."""
