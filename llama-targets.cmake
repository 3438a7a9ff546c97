# llama-cpp-python forces llama.cpp's "common" library on, though it never loads it.
# A normal variable outranks the forced cache entry, and saves about half the compile.
set(LLAMA_BUILD_COMMON OFF)
