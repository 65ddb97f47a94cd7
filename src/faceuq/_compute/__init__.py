"""Every fast path that depends on a device or a library, each beside its plain PyTorch fallback."""
