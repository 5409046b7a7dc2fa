#include "runtime/program/RunFiles.h"

#include "runtime/base/Error.h"
#include "runtime/formats/Bundle.h"
#include "runtime/formats/StateFile.h"
#include "runtime/formats/arrays/Inputs.h"
#include "runtime/program/Profiling.h"

#include <algorithm>
#include <cerrno>
#include <unistd.h>

namespace sluice::runtime {

using Paths = std::vector<std::string>;

static Path toPath(const std::string &text) { return Path("%s", text.c_str()); }

static bool contains(std::span<const std::string> paths, const std::string &path) {
  return std::ranges::any_of(
      paths, [&](const std::string &other) { return toPath(other).isSamePlace(toPath(path)); });
}

static void append(Paths &paths, const Paths &more) { paths.insert(paths.end(), more.begin(), more.end()); }

std::string getFailedPrefix(const std::string &prefix) { return prefix + "-failed"; }

std::string getTracePath(const ProgramArguments &arguments) {
  return arguments.trace.empty() && finishProfile ? "trace.json" : arguments.trace;
}

static Paths listOutputs(const CallArguments &call) {
  Paths paths;
  for (const Assignment &output : call.outputs)
    paths.push_back(output.value);
  return paths;
}

static Paths listRecords(const ProgramArguments &arguments) {
  Paths paths;
  for (const std::string &path : {arguments.log == "-" ? "" : arguments.log, getTracePath(arguments)})
    if (!path.empty())
      paths.push_back(path);
  return paths;
}

Paths listOutputFiles(const ProgramArguments &arguments) {
  Paths paths = listRecords(arguments);
  for (const CallArguments &call : arguments.calls)
    append(paths, listOutputs(call));
  return paths;
}

Paths listCheckpointFiles(const std::string &prefix) {
  if (prefix.empty())
    return {};
  Path path = toPath(prefix);
  Paths paths = {getIndexPath(path).text(), getStatePath(path).text()};
  int64_t present = 0;
  countShards(path, Allocator(), present);
  for (int64_t shards : {present, int64_t{1}, int64_t{2}})
    for (int64_t shard = 0; shard < shards; ++shard)
      paths.emplace_back(getDataPath(path, shard, shards).text());
  return paths;
}

static Paths listRestoredFiles(const std::string &source) {
  Path prefix = toPath(source);
  if (source.empty() || findPrefix(prefix, Allocator()) != SLUICE_OK)
    return {};
  Paths paths = listCheckpointFiles(prefix.text());
  append(paths, {source, source + "/checkpoint", std::string(prefix.text()) + ".meta"});
  return paths;
}

/// Visits each input of the last call, its file, and whether one of the other calls writes that.
static void forEachInputFile(std::span<const PlannedCall> calls, auto visit) {
  Paths written;
  for (const PlannedCall &call : calls.first(calls.size() - 1))
    append(written, listOutputs(*call.arguments));
  const PlannedCall &call = calls.back();
  for (size_t index = 0; index < call.sources.size(); ++index)
    for (const std::string &source : call.sources[index])
      if (const sluice_tensor_info &input = call.entry->inputs[index]; !isImmediate(source, input.dtype))
        visit(input, getSourcePath(source), contains(written, getSourcePath(source)));
}

static void refuseReadsOf(Paths outputs) {
  // It lasts until the process ends, since a queue runner may ask at any time.
  static constinit const Paths *refused = nullptr;
  refused = new Paths(std::move(outputs));
  approveRead = [](const Path &path) {
    if (!contains(*refused, path.text()))
      return SLUICE_OK;
    return fail(SLUICE_INVALID_ARGUMENT, "the output %s is also an input; choose another name", path.text());
  };
}

/// A file that one call writes may be read and written again, and --loop feeds an output back on purpose.
Outcome checkFilesAreApart(const ProgramArguments &arguments, std::span<const PlannedCall> calls) {
  Paths inputs;
  for (size_t count = 1; count <= calls.size(); ++count)
    forEachInputFile(calls.first(count),
                     [&](const sluice_tensor_info &, const std::string &path, bool isWritten) {
                       if (!isWritten)
                         inputs.push_back(path);
                     });
  Paths outputs = listOutputFiles(arguments);
  Paths records = listRecords(arguments);
  Paths saved = listCheckpointFiles(arguments.save);
  Paths checkpoints = listRestoredFiles(arguments.restore);
  append(checkpoints, saved);
  append(saved, arguments.loop > 1 ? records : outputs);
  for (const std::string &path : saved)
    if (contains(inputs, path))
      return Problem{"the output " + path + " is also an input; choose another name"};
  for (const std::string &path : outputs) {
    if (toPath(path).isSameFile(Path("/proc/self/exe")))
      return Problem{"the output " + path + " is the program, which is also an input; choose another name"};
    if (contains(checkpoints, path))
      return Problem{"the output " + path + " is a file of a checkpoint; choose another name"};
  }
  for (const CallArguments &call : arguments.calls) {
    Paths own = listOutputs(call);
    append(own, records);
    for (size_t index = 0; index < own.size(); ++index)
      if (!toPath(own[index]).isSpecial() && contains(std::span(own).first(index), own[index]))
        return Problem{"two outputs are both called " + own[index] + "; choose another name"};
  }
  std::erase_if(outputs, [](const std::string &path) { return !toPath(path).isFile(); });
  refuseReadsOf(std::move(outputs));
  return std::nullopt;
}

Outcome checkInputFiles(std::span<const PlannedCall> calls) {
  Outcome problem;
  for (size_t count = 1; count <= calls.size(); ++count)
    forEachInputFile(calls.first(count),
                     [&](const sluice_tensor_info &input, const std::string &path, bool isWritten) {
                       if (!problem && !isWritten && access(path.c_str(), R_OK) != 0)
                         problem = {std::string("input '") + input.name + "': cannot read " + path + ": " +
                                    std::strerror(errno)};
                     });
  return problem;
}

Outcome checkOutputFiles(const ProgramArguments &arguments) {
  Paths paths = listOutputFiles(arguments);
  // The standard output is written through its descriptor, which needs no permission.
  std::erase(paths, "/dev/stdout");
  if (!arguments.watchFolder.empty()) {
    makeFolders(toPath(arguments.watchFolder));
    paths.push_back(arguments.watchFolder + "/tensor.npy");
  }
  for (const std::string &path : paths)
    if (checkWritable(toPath(path)) != SLUICE_OK)
      return Problem{getLastReason()};
  return std::nullopt;
}

bool canReadAhead(std::span<const PlannedCall> calls) {
  bool can = true;
  forEachInputFile(calls, [&](const sluice_tensor_info &, const std::string &path, bool isWritten) {
    can &= !isWritten && toPath(path).isFile();
  });
  return can;
}

} // namespace sluice::runtime
