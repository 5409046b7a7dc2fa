// The `link` phase: from the `llvm` dialect to the files that the user asked for.
//
// For `-o libnet.so` it adds the exported `net_*` functions, has LLVM compile the module in shards, links
// those with the embedded runtime and libraries by lld, appends the weights, and writes net.h.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace sluice {

enum class OutputKind : uint8_t { Executable, Shared, Static, Object, LlvmIr, Assembly, Ptx, Mlir };

inline bool isLibrary(OutputKind kind) {
  return kind == OutputKind::Shared || kind == OutputKind::Static || kind == OutputKind::Object;
}

inline bool isLoadable(OutputKind kind) {
  return kind == OutputKind::Executable || kind == OutputKind::Shared;
}

struct LinkOptions {
  OutputKind kind = OutputKind::Executable;
  std::string path;
  /// The prefix of exported symbols.
  std::string name;
  /// LLVM IR and assembly leave the weights as an undefined symbol unless this is set.
  bool includesWeights = false;
  bool writesHeader = true;
  /// An executable holds the C library too.
  bool isStatic = false;
  /// The output is for the cache, so it may name this machine's folders.
  bool staysOnThisMachine = false;
  /// The names of C++ functions are a seventh of a small program, and serve only a debugger or a profiler.
  bool keepsRuntimeNames = false;
  /// The user's objects and libraries.
  std::vector<std::string> userFiles;

  /// Beside the library.
  std::string getHeaderPath() const;
};

/// Writes any kind of output but MLIR. After an error it has written nothing.
llvm::Error linkProgram(mlir::ModuleOp source, const LinkOptions &options);

} // namespace sluice
