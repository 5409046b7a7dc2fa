#include "compiler/backend/link/OpLibraries.h"

#include "dialects/prim/RuntimeOps.h"

#include "llvm/Object/ObjectFile.h"

using namespace llvm;
using sluice::prim::RuntimeOp;

namespace sluice {

/// The traits of all the ops that the objects call.
static Expected<unsigned> collectTraits(ArrayRef<std::string> objects) {
  unsigned traits = 0;
  for (StringRef code : objects) {
    Expected<std::unique_ptr<object::ObjectFile>> object =
        object::ObjectFile::createObjectFile({code, "model.o"});
    if (!object)
      return object.takeError();
    for (object::SymbolRef symbol : (*object)->symbols()) {
      Expected<StringRef> name = symbol.getName();
      if (!name)
        return name.takeError();
      if (const RuntimeOp *op =
              name->consume_front(prim::kRuntimeOpPrefix) ? prim::findRuntimeOp(*name) : nullptr)
        traits |= op->traits;
    }
  }
  return traits;
}

Expected<OpLibraries> OpLibraries::choose(ArrayRef<std::string> objects, const LinkOptions &options) {
  Expected<unsigned> traits = collectTraits(objects);
  if (!traits)
    return traits.takeError();
  // An executable opens these only if an input file needs one, since they would double a small program. One
  // that is static cannot, and in the cache size does not matter.
  if (options.kind == OutputKind::Executable && (options.isStatic || options.staysOnThisMachine))
    *traits |= RuntimeOp::NeedsJpeg | RuntimeOp::NeedsPng | RuntimeOp::NeedsZlib;

  OpLibraries chosen;
  auto add = [&](unsigned needers, ArrayRef<StringRef> files, StringRef symbol = "") {
    if ((*traits & needers) == 0)
      return;
    append_range(chosen.files, files);
    if (!symbol.empty())
      chosen.wantedSymbols.push_back(symbol);
  };
  add(RuntimeOp::NeedsGif, {"gif.a"});
  add(RuntimeOp::NeedsJpeg, {"jpeg.a"}, "sluice_linked_jpeg");
  add(RuntimeOp::NeedsPng, {"png16.a"}, "sluice_linked_png");
  add(RuntimeOp::NeedsPng | RuntimeOp::NeedsZlib, {"z.a"}, "sluice_linked_zlib");
  add(RuntimeOp::NeedsIcu,
      {"icuuc.a", (*traits & RuntimeOp::NeedsEncodings) != 0 ? "icu-encodings.o" : "icu-text.o"});
  add(RuntimeOp::NeedsRe2, {"re2.a"});
  add(RuntimeOp::NeedsSentencePiece, {"sentencepiece.a"});
  add(RuntimeOp::NeedsJpeg | RuntimeOp::NeedsPng | RuntimeOp::NeedsIcu, {"glibc-variables.a"});
  constexpr unsigned kNeedCxx = RuntimeOp::NeedsIcu | RuntimeOp::NeedsRe2 | RuntimeOp::NeedsSentencePiece;
  add(kNeedCxx, {"stdc++.a", "gcc_eh.a"});
  add(options.isStatic ? 0 : kNeedCxx, {"newer-glibc.a"});
  add(options.kind == OutputKind::Shared ? kNeedCxx : 0, {"unloading.a"}, "sluice_destroy_globals");
  return chosen;
}

} // namespace sluice
