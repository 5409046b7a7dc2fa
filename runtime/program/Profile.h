// The times of a program's kernels, as a table and as a trace.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice::runtime {

/// What the machine can do with the threads of an instance.
struct Peak {
  /// 0 for a GPU.
  int32_t threads;
  double operationsPerSecond;
  /// From main memory. The caches give more.
  double bytesPerSecond;
};

class Profile {
public:
  struct Work {
    double operations = 0;
    double bytes = 0;
    const char *shapes = "";
    /// The faster forms that the kernel does not have, each on a line with its reason.
    const char *missed = "";
  };

  /// `site` numbers the place in the program that the kernel is launched from. Times are in nanoseconds, and
  /// the texts must last.
  void record(int64_t site, const char *kernel, const char *nodes, int64_t start, int64_t end, Work work);

  /// A site's first run, which faults its memory in, counts only if it has no other.
  std::string formatTable(const Peak &peak) const;
  /// In the Trace Event format. It holds the first runs of a long program.
  std::string formatTrace() const;

private:
  struct Site {
    const char *kernel = nullptr;
    const char *nodes = nullptr;
    int64_t runs = 0;
    double seconds = 0;
    Work work;

    int64_t countTimedRuns() const { return runs > 1 ? runs - 1 : 1; }
    double getMean() const { return seconds / static_cast<double>(countTimedRuns()); }
    double getTotal() const { return getMean() * static_cast<double>(runs); }
  };

  static std::string formatKernels(const std::vector<Site> &ranked, double total);

  struct Event {
    int64_t site;
    int64_t start;
    int64_t end;
  };

  std::vector<Site> sites;
  std::vector<Event> events;
};

} // namespace sluice::runtime
