#include "compiler/backend/link/OpLibraries.h"

#include "compiler/support/Errors.h"
#include "dialects/prim/RuntimeOps.h"

#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Path.h"

#include <link.h>

using namespace llvm;

namespace sluice {

namespace {
struct Library {
  /// How the name of its file starts.
  StringLiteral name;
  prim::RuntimeOp::Trait neededBy;
};
} // namespace

/// Debian's static builds of these are not position-independent, so a shared library could not hold them.
static constexpr Library kLibraries[] = {
    {"libgif.", prim::RuntimeOp::NeedsGif},   {"libicuuc.", prim::RuntimeOp::NeedsIcu},
    {"libjpeg.", prim::RuntimeOp::NeedsJpeg}, {"libpng", prim::RuntimeOp::NeedsPng},
    {"libre2.", prim::RuntimeOp::NeedsRe2},   {"libsentencepiece.", prim::RuntimeOp::NeedsSentencePiece},
    {"libz.", prim::RuntimeOp::NeedsZlib},
};

/// The interpreter runs the same ops, so the compiler has loaded the very files that they were built for.
static std::optional<std::string> findLoaded(StringRef name) {
  for (const link_map *loaded = _r_debug.r_map; loaded; loaded = loaded->l_next)
    if (sys::path::filename(loaded->l_name).starts_with(name))
      return loaded->l_name;
  return std::nullopt;
}

std::string findPrivateLibraries() {
  SmallString<128> folder(sys::path::parent_path(findLoaded("libre2.").value_or("")));
  sys::path::remove_dots(folder, /*remove_dot_dot=*/true);
  return folder.ends_with("/lib/sluice/lib") ? std::string(folder) : "";
}

Error addOpLibraries(StringRef code, std::vector<std::string> &libraries) {
  Expected<std::unique_ptr<object::ObjectFile>> object =
      object::ObjectFile::createObjectFile({code, "model.o"});
  if (!object)
    return object.takeError();
  for (object::SymbolRef symbol : (*object)->symbols()) {
    Expected<StringRef> name = symbol.getName();
    if (!name)
      return name.takeError();
    const prim::RuntimeOp *op =
        name->consume_front(prim::kRuntimeOpPrefix) ? prim::findRuntimeOp(*name) : nullptr;
    for (const Library &library : kLibraries) {
      if (!op || !op->has(library.neededBy))
        continue;
      std::optional<std::string> path = findLoaded(library.name);
      if (!path)
        return makeError("cannot find {0} to link with", library.name.rtrim('.'));
      libraries.push_back(*path);
    }
  }
  return Error::success();
}

} // namespace sluice
