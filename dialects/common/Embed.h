// Files that are built into the compiler, so that it runs from any folder. See sluice_embed in CMake.
#pragma once

#include "llvm/ADT/StringRef.h"

/// Defines `llvm::StringRef function()`, which gives the bytes of `file`. Use it at file scope.
#define SLUICE_EMBED(function, file)                                                                         \
  asm(".pushsection .rodata\n.balign 16\n" #function "Begin:\n.incbin \"" file "\"\n" #function              \
      "End:\n.popsection");                                                                                  \
  extern "C" const char function##Begin[], function##End[];                                                  \
  static llvm::StringRef function() { return {function##Begin, size_t(function##End - function##Begin)}; }
