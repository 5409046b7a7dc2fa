# Defaults that make a plain `cmake -B build` work with Debian's LLVM packages. Included before project().

set(SLUICE_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM, MLIR, lld and clang 22 are installed")
list(APPEND CMAKE_PREFIX_PATH ${SLUICE_LLVM_ROOT})

set(CMAKE_C_COMPILER ${SLUICE_LLVM_ROOT}/bin/clang CACHE FILEPATH "C compiler")
set(CMAKE_CXX_COMPILER ${SLUICE_LLVM_ROOT}/bin/clang++ CACHE FILEPATH "C++ compiler")
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)
set(CMAKE_MODULE_LINKER_FLAGS_INIT -fuse-ld=lld)

# pip installs no system packages, so it names all that are missing before CMake trips over the first.
if(SKBUILD)
  execute_process(COMMAND bash -c "source tools/setup.sh && explain_missing_packages '${SLUICE_LLVM_ROOT}'"
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} OUTPUT_VARIABLE missing)
  if(missing)
    message(FATAL_ERROR ${missing})
  endif()
endif()

# Assertions stay on: a compiler that stops is better than one that emits a wrong program.
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
set(CMAKE_C_FLAGS_RELEASE -O2 CACHE STRING "C flags of a release build")
set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "C++ flags of a release build")

find_program(SLUICE_CCACHE ccache)
if(SLUICE_CCACHE)
  # Without these settings ccache never hits on a file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${SLUICE_CCACHE})
endif()
