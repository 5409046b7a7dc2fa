#include "runtime/platform/Processors.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <sched.h>
#include <span>
#include <string_view>
#include <unistd.h>

namespace sluice::runtime {

/// Empty if the file cannot be read. A zero follows the text.
static std::string_view readStart(const char *path, std::span<char> buffer) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t length = file < 0 ? 0 : std::max<ssize_t>(read(file, buffer.data(), buffer.size() - 1), 0);
  if (file >= 0)
    close(file);
  buffer[length] = '\0';
  return {buffer.data(), static_cast<size_t>(length)};
}

/// Removes and returns the text before `separator`.
static std::string_view takeUntil(std::string_view &text, char separator) {
  std::string_view first(text.data(), std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

namespace {
struct Group {
  const char *mounts;
  /// Empty in the unified hierarchy.
  std::string_view controllers;
  std::string_view path;

  /// The number at `index` in one of its files. A word such as `max` counts as 0.
  int64_t readNumber(const char *name, int index) const {
    char file[PATH_MAX];
    std::snprintf(file, sizeof file, "%s/%.*s%.*s/%s", mounts, static_cast<int>(controllers.size()),
                  controllers.data(), static_cast<int>(path.size()), path.data(), name);
    char buffer[64];
    std::string_view text = readStart(file, buffer);
    for (; index > 0; --index)
      takeUntil(text, ' ');
    return std::strtoll(text.data(), nullptr, 10);
  }

  int64_t readQuota() const {
    bool isUnified = controllers.empty();
    int64_t time = isUnified ? readNumber("cpu.max", 0) : readNumber("cpu.cfs_quota_us", 0);
    if (time <= 0)
      return 0;
    int64_t period = isUnified ? readNumber("cpu.max", 1) : readNumber("cpu.cfs_period_us", 0);
    return period > 0 ? (time - 1) / period + 1 : 0;
  }

  bool controlsProcessors() const {
    for (std::string_view rest = controllers; !rest.empty();)
      if (takeUntil(rest, ',') == "cpu")
        return true;
    return controllers.empty();
  }
};
} // namespace

int32_t readProcessorQuota(const char *membership, const char *mounts) {
  char buffer[4096];
  int64_t least = INT32_MAX;
  for (std::string_view lines = readStart(membership, buffer); !lines.empty();) {
    std::string_view line = takeUntil(lines, '\n');
    takeUntil(line, ':');
    std::string_view controllers = takeUntil(line, ':');
    // A container often sees its own group at the root, under the path that it has on the host.
    for (Group group{mounts, controllers, line}; group.controlsProcessors();) {
      if (int64_t quota = group.readQuota(); quota > 0)
        least = std::min(least, quota);
      size_t parentLength = group.path.rfind('/');
      if (parentLength == std::string_view::npos)
        break;
      group.path.remove_suffix(group.path.size() - parentLength);
    }
  }
  return least == INT32_MAX ? 0 : static_cast<int32_t>(least);
}

int32_t countProcessors() {
  cpu_set_t allowed;
  int32_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : static_cast<int32_t>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
  int32_t quota = count > 1 ? readProcessorQuota("/proc/self/cgroup", "/sys/fs/cgroup") : 0;
  return quota > 0 ? std::min(count, quota) : count;
}

} // namespace sluice::runtime
