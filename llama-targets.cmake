# llama-cpp-python forces llama.cpp's "common" library on, though it never loads it.
# A normal variable outranks the forced cache entry, and saves about half the compile.
set(LLAMA_BUILD_COMMON OFF)

# Older releases of GCC, such as 12.2, drop most of the stores that set up Intel's AMX tiles, as if nothing read them.
# Every quantized model would then crash on a CPU that has AMX.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
    add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fno-tree-dse;-fno-dse>")
endif()
