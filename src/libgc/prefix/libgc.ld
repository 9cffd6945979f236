/* A linker script: Croft's collector, and a warning in case the loader finds another libgc.so.1. */
EXTERN(croft_check_collector)
INPUT(libgc-check.a libgc.so.1)
