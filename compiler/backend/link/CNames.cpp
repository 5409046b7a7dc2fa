#include "compiler/backend/link/CNames.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace sluice {

static constexpr StringLiteral kTakenWords = "alignas alignof and asm auto bitand bitor bool break case "
                                             "catch char class compl concept const consteval "
                                             "constexpr constinit continue decltype default delete do double "
                                             "else enum explicit export extern false float for "
                                             "friend goto if inline int linux long main mutable namespace "
                                             "new noexcept not nullptr operator or private "
                                             "protected public register requires restrict return short "
                                             "signed sizeof sluice static std struct switch template "
                                             "this throw true try typedef typeid typename typeof union unix "
                                             "unsigned using virtual void volatile while xor";

/// Runs of other letters become one underscore.
static std::string toIdentifierTail(StringRef name) {
  std::string tail;
  for (char letter : name)
    if (isAlnum(letter) || !tail.ends_with('_'))
      tail += isAlnum(letter) ? letter : '_';
  return StringRef(tail).trim('_').str();
}

bool isValidModelName(StringRef name) {
  return !name.empty() && isAlpha(name.front()) &&
         all_of(name, [](char letter) { return isAlnum(letter) || letter == '_'; }) &&
         !name.starts_with("sluice_") && !is_contained(split(kTakenWords, ' '), name);
}

std::string deriveModelName(StringRef outputPath) {
  StringRef stem = sys::path::filename(outputPath).split('.').first;
  stem.consume_front("lib");
  std::string name = toIdentifierTail(stem);
  if (name.empty())
    return "model";
  return isValidModelName(name) ? name : "model_" + name;
}

std::vector<std::string> makeIdentifiers(StringRef prefix, ArrayRef<std::string> names,
                                         ArrayRef<StringRef> reserved) {
  StringSet<> taken(from_range, reserved);
  std::vector<std::string> identifiers;
  for (StringRef name : names) {
    name.consume_back(":0");
    std::string stem = toIdentifierTail(name);
    std::string tail = stem;
    for (int number = 2; !taken.insert(tail).second; ++number)
      tail = stem + "_" + std::to_string(number);
    identifiers.push_back((prefix + "_" + tail).str());
  }
  return identifiers;
}

std::vector<std::string> getEntryFunctions(StringRef model, ArrayRef<EntryInterface> entries) {
  static constexpr StringRef kReserved[] = {"api",
                                            "cancel",
                                            "create",
                                            "create_container",
                                            "destroy",
                                            "error",
                                            "get",
                                            "release",
                                            "release_container",
                                            "reset",
                                            "reset_container",
                                            "restore",
                                            "save",
                                            "set"};
  return makeIdentifiers(
      model, map_to_vector(entries, [](const EntryInterface &entry) { return entry.name; }), kReserved);
}

} // namespace sluice
