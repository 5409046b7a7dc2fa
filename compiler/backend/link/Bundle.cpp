#include "compiler/backend/link/Bundle.h"

#include "dialects/common/Embed.h"

#include "llvm/Object/Archive.h"

using namespace llvm;

SLUICE_EMBED(getX86Bundle, "x86_64.bundle")
SLUICE_EMBED(getAarch64Bundle, "aarch64.bundle")

namespace sluice {

StringRef getBundledFile(Architecture architecture, StringRef name) {
  StringRef bytes = architecture == Architecture::X86 ? getX86Bundle() : getAarch64Bundle();
  std::unique_ptr<object::Archive> bundle = cantFail(object::Archive::create({bytes, "bundle"}));
  StringRef found;
  Error error = Error::success();
  for (const object::Archive::Child &member : bundle->children(error))
    if (cantFail(member.getName()) == name)
      found = cantFail(member.getBuffer());
  cantFail(std::move(error));
  assert(!found.empty() && "the build has left a file out");
  return found;
}

} // namespace sluice
