#include "tools/sluice/BuildFiles.h"

#include "compiler/support/Errors.h"
#include "compiler/support/Files.h"
#include "compiler/support/PendingFile.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir;

namespace sluice {

llvm::Expected<std::vector<std::string>> expandResponseFiles(ArrayRef<std::string> words,
                                                             std::vector<std::string> &filesRead) {
  std::vector<std::string> expanded;
  while (!words.empty() && words.front() != "--") {
    StringRef word = words.consume_front();
    if (!word.consume_front("@")) {
      expanded.push_back(word.str());
      continue;
    }
    llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> file = llvm::MemoryBuffer::getFile(word);
    if (!file)
      return makeError("cannot read the flags in '{0}': {1}", word, file.getError().message());
    filesRead.push_back(word.str());
    llvm::BumpPtrAllocator memory;
    llvm::StringSaver saver(memory);
    SmallVector<const char *> found;
    std::optional<std::string> text = decodeText((*file)->getBuffer());
    if (!text)
      return makeError("cannot read the flags in '{0}': it is not a text file", word);
    llvm::cl::tokenizeConfigFile(*text, saver, found);
    llvm::append_range(expanded, found);
  }
  llvm::append_range(expanded, words);
  return expanded;
}

static std::string escape(StringRef path) {
  SmallString<128> absolute(path);
  std::ignore = llvm::sys::fs::make_absolute(absolute);
  std::string text;
  for (char letter : absolute) {
    if (letter == ' ' || letter == '#' || letter == '$')
      text += letter == '$' ? '$' : '\\';
    text += letter;
  }
  return text;
}

llvm::Error writeDepfile(StringRef path, StringRef output, ArrayRef<std::string> inputs) {
  return writeWholeFile(path, [&](raw_ostream &stream) {
    stream << escape(output) << ":";
    for (StringRef input : inputs)
      stream << " \\\n  " << escape(input);
    stream << "\n";
  });
}

} // namespace sluice
