// The attributes and tensors of an HDF5 file that lies in memory. Nothing that it refers to outside is read.
#pragma once

#include "compiler/support/Files.h"

#include "mlir/IR/BuiltinAttributes.h"

#include <flatbuffers/flexbuffers.h>
#include <map>

namespace sluice::keras {

inline constexpr llvm::StringLiteral kHdf5Mark = "\x89HDF\r\n\x1a\n";

class Hdf5File {
public:
  static llvm::Expected<std::unique_ptr<Hdf5File>> open(MappedFile content);

  /// Paths have no leading slash, and the root's is empty.
  bool has(llvm::StringRef path) const;
  std::vector<std::string> list(llvm::StringRef group) const;

  /// Of an attribute that holds one text or several. Empty if there is none.
  std::vector<std::string> readTexts(llvm::StringRef path, llvm::StringRef name) const;
  std::string readText(llvm::StringRef path, llvm::StringRef attribute) const;
  llvm::Expected<mlir::ElementsAttr> readTensor(llvm::StringRef path, mlir::MLIRContext *context) const;
  /// Where the tensor's bytes lie in the content, unless they are compressed or in pieces.
  std::optional<size_t> locate(llvm::StringRef path) const;

  MappedFile content;

private:
  /// On Windows Keras has joined names with backslashes, and some versions start them with an underscore.
  static std::string normalize(llvm::StringRef path);
  /// Empty if there is none.
  flexbuffers::Map find(llvm::StringRef path) const;

  /// What `scanHdf5` gives, and its objects by their normalised paths.
  MappedFile index;
  std::map<std::string, flexbuffers::Map> objects;
};

} // namespace sluice::keras
