#include "runtime/ops/FileAccess.h"

#include <cstdlib>
#include <unistd.h>

namespace sluice::runtime {

/// Only a single string is taken for a folder or a prefix, since one of many may be a word such as "/".
static bool startsWithInput(const sluice_context &context, std::string_view name) {
  for (int32_t index = 0; index < context.getEntry().info.input_count; ++index) {
    const sluice_tensor &input = context.getHostInput(index);
    int64_t count = input.dtype == SLUICE_STRING ? countElements(input.shape, input.rank) : 0;
    for (auto [data, length] : std::span(static_cast<const sluice_string *>(input.data), count)) {
      std::string_view fed(data, length);
      bool isPrefix = count == 1 && !fed.empty() && name.starts_with(fed) &&
                      name.find("..", fed.size() - 1) == std::string_view::npos;
      if (isPrefix || name == fed)
        return true;
    }
  }
  return false;
}

/// A file that is missing counts as its folder, so that a refusal does not tell whether a file exists.
static bool resolve(Path path, char (&real)[PATH_MAX]) {
  while (!realpath(path.text(), real)) {
    Path folder = path.getFolder();
    // A link in /proc can be opened although it leads to no path.
    if (access(path.text(), F_OK) == 0 || std::string_view(folder.text()) == path.text())
      return false;
    path = folder;
  }
  return true;
}

static bool isWithin(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

static bool mayOpen(const Call &call, int64_t folders, const Path &path) {
  int64_t count = std::ssize(call.input<StringHandle>(folders));
  if (count == 0 || startsWithInput(call.context, path.text()))
    return true;
  char file[PATH_MAX];
  char folder[PATH_MAX];
  if (!resolve(path, file))
    return false;
  for (int64_t position = 0; position < count; ++position) {
    std::string_view name = call.text(folders, position);
    Path spelt("%.*s", static_cast<int>(std::min<size_t>(name.size(), PATH_MAX)), name.data());
    if (realpath(spelt.text(), folder) && isWithin(file, folder))
      return true;
  }
  return false;
}

/// The name is the graph's, so it must not command a terminal.
static Path toPrintable(const Path &path) {
  char letters[PATH_MAX + 1] = {};
  std::ranges::replace_copy_if(
      std::string_view(path.text()), letters, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return Path("%s", letters);
}

bool checkMayRead(Call &call, int64_t folders, const Path &path) {
  return mayOpen(call, folders, path) ||
         call.fail(SLUICE_PERMISSION_DENIED,
                   "without --allow-file-reads, the model may read only in its own and the working folder, "
                   "and not '%s'",
                   toPrintable(path).text());
}

bool checkMayWrite(Call &call, int64_t folders, const Path &path) {
  return mayOpen(call, folders, path) ||
         call.fail(SLUICE_PERMISSION_DENIED,
                   "without --allow-file-writes, the model may save only under a name that it is fed, and "
                   "not as '%s'",
                   toPrintable(path).text());
}

} // namespace sluice::runtime
