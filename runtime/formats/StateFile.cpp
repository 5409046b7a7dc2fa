#include "runtime/formats/StateFile.h"

#include "runtime/base/Error.h"
#include "runtime/base/Utf8.h"
#include "runtime/formats/Bundle.h"

#include <algorithm>
#include <charconv>
#include <span>

namespace sluice::runtime {

static constexpr std::string_view kLatest = "model_checkpoint_path:";
static constexpr std::string_view kListed = "all_model_checkpoint_paths:";

static void writeLine(std::string_view field, std::string_view path, WireWriter &text) {
  text.writeBytes(field);
  text.writeBytes(" \"");
  for (uint8_t letter : path) {
    bool isPlain = letter >= ' ' && letter < 0x7f && letter != '"' && letter != '\\';
    text.writeBytes(Path(isPlain ? "%c" : "\\%03o", letter).text());
  }
  text.writeBytes("\"\n");
}

/// The quoted text of a line, without its escapes.
static std::string_view unquote(std::string_view line, std::span<char> room) {
  size_t length = 0;
  line.remove_prefix(std::min(line.find('"'), line.size() - 1) + 1);
  while (!line.empty() && line.front() != '"' && length < room.size()) {
    bool isEscape = line.front() == '\\' && line.size() > 1;
    line.remove_prefix(isEscape ? 1 : 0);
    uint8_t letter = line.front();
    size_t digits = isEscape ? std::min<size_t>(line.size(), 3) : 0;
    const char *end = std::from_chars(line.begin(), line.begin() + digits, letter, 8).ptr;
    line.remove_prefix(std::max<size_t>(end - line.begin(), 1));
    room[length++] = static_cast<char>(letter);
  }
  return {room.data(), length};
}

/// An editor may have saved the file with a byte-order mark, and in UTF-16.
static void decodeText(std::string_view content, WireWriter &text) {
  bool isBigEndian = content.starts_with("\xfe\xff");
  if (!isBigEndian && !content.starts_with("\xff\xfe")) {
    text.writeBytes(withoutByteOrderMark(content));
    return;
  }
  auto getUnit = [&](size_t at) {
    auto first = static_cast<uint8_t>(content[at]);
    auto second = static_cast<uint8_t>(content[at + 1]);
    return isBigEndian ? first << 8 | second : second << 8 | first;
  };
  for (size_t at = 2; at + 1 < content.size(); at += 2) {
    int32_t character = getUnit(at);
    if (at + 3 < content.size() && areSurrogatePair(character, getUnit(at + 2))) {
      at += 2;
      character = joinSurrogates(character, getUnit(at));
    }
    char bytes[4];
    text.writeBytes(encodeCharacter(character, bytes));
  }
}

/// Visits the value of each line of the file that sets `field`. A file that cannot be read has none.
template <typename Visitor>
static sluice_status forEachValue(const Path &path, std::string_view field, const Allocator &allocator,
                                  Visitor visit) {
  std::string_view content;
  if (!path.isFile() || mapFile(path, content) != SLUICE_OK)
    return SLUICE_OK;
  WireWriter text(allocator);
  decodeText(content, text);
  unmapFile(content);
  if (text.hasFailed())
    return SLUICE_RESOURCE_EXHAUSTED;
  for (std::string_view rest = text.view(); !rest.empty();) {
    std::string_view line(rest.data(), std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    if (char room[PATH_MAX]; line.starts_with(field))
      visit(unquote(line, room));
  }
  return SLUICE_OK;
}

Path getStatePath(const Path &prefix) { return Path("%s/checkpoint", prefix.getFolder().text()); }

sluice_status recordLatest(const Path &prefix, const Allocator &allocator) {
  Path path = getStatePath(prefix);
  WireWriter text(allocator);
  writeLine(kLatest, prefix.getName(), text);
  sluice_status status = forEachValue(path, kListed, allocator, [&](std::string_view earlier) {
    if (earlier != prefix.getName())
      writeLine(kListed, earlier, text);
  });
  writeLine(kListed, prefix.getName(), text);
  if (status != SLUICE_OK || text.hasFailed())
    return SLUICE_RESOURCE_EXHAUSTED;
  NewFile file(path);
  file.write(text.view());
  return file.commit();
}

sluice_status findPrefix(Path &path, const Allocator &allocator) {
  const Path given = path;
  Path state =
      given.getName() == "checkpoint" && given.isFile() ? given : Path("%s/checkpoint", given.text());
  if (getIndexPath(given).isFile() && given.isFolder() && state.isFile())
    return fail(SLUICE_INVALID_ARGUMENT,
                "%s is both a checkpoint and a folder with another; name %s.index or %s/", given.text(),
                given.text(), given.text());
  bool found = false;
  auto consider = [&](const Path &prefix) {
    if (!found && getIndexPath(prefix).isFile()) {
      path = prefix;
      found = true;
    }
  };
  consider(given);
  if (const char *dot = std::strrchr(given.text(), '.'); dot && given.isFile())
    consider(Path("%.*s", static_cast<int>(dot - given.text()), given.text()));

  sluice_status status = forEachValue(state, kLatest, allocator, [&](std::string_view latest) {
    auto considerBeside = [&](std::string_view name) {
      consider(Path("%s/%.*s", state.getFolder().text(), static_cast<int>(name.size()), name.data()));
    };
    if (latest.starts_with('/'))
      consider(Path("%.*s", static_cast<int>(latest.size()), latest.data()));
    considerBeside(latest);
    // The recorded path is often that of another machine, which may have run Windows.
    latest.remove_prefix(latest.find_last_of("/\\") + 1);
    considerBeside(latest);
  });
  consider(Path("%s/variables/variables", given.text()));
  if (status != SLUICE_OK || found)
    return status;
  return fail(SLUICE_NOT_FOUND, "there is no checkpoint in the V2 format at %s", given.text());
}

} // namespace sluice::runtime
