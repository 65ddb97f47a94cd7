"""Every fast path that depends on a device or a library, each beside its plain PyTorch fallback.

`fast_paths` lists them and turns them off. `unstable` holds all that torch may change from one release to the next.
"""
