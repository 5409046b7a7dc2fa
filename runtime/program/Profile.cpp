#include "runtime/program/Profile.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <string_view>

namespace sluice::runtime {

static constexpr size_t kMostEvents = 100'000;
static constexpr size_t kMostShownNodeBytes = 100;

template <typename... Arguments>
static void append(std::string &text, const char *format, Arguments... arguments) {
  char line[256];
  std::snprintf(line, sizeof line, format, arguments...);
  text += line;
}

void Profile::record(int64_t site, const char *kernel, const char *nodes, int64_t start, int64_t end,
                     Work work) {
  if (site >= std::ssize(sites))
    sites.resize(site + 1);
  Site &totals = sites[site];
  if (totals.runs < 2)
    totals = {kernel, nodes, totals.runs};
  ++totals.runs;
  totals.seconds += 1e-9 * static_cast<double>(std::max<int64_t>(end - start, 1));
  totals.work.operations += work.operations;
  totals.work.bytes += work.bytes;
  totals.work.shapes = work.shapes;
  totals.work.missed = work.missed;
  if (events.size() < kMostEvents)
    events.push_back({site, start, end});
}

std::string Profile::formatTable(const Peak &peak) const {
  std::vector<Site> ranked = sites;
  std::erase_if(ranked, [](const Site &site) { return site.runs == 0; });
  std::ranges::sort(ranked, std::greater(), &Site::getTotal);
  double total = 0;
  for (const Site &site : ranked)
    total += site.getTotal();

  std::string text;
  if (peak.threads == 0)
    text += "Peak of the GPU by its clocks";
  else
    append(text, "Measured peak with %d thread%s", peak.threads, peak.threads == 1 ? "" : "s");
  append(text, ": %.1f GFLOP/s, and %.1f GB/s from main memory\n", peak.operationsPerSecond / 1e9,
         peak.bytesPerSecond / 1e9);
  append(text, "Time in kernels: %.3f ms\n\n", total * 1e3);
  text += " share      runs    us each  GFLOP/s  of peak     GB/s  kernel            nodes\n";
  for (const Site &site : ranked) {
    double speed = site.work.operations / site.seconds;
    append(text, "%5.1f%% %9" PRId64 " %10.2f %8.1f %7.0f%% %8.1f  %-17s ", 100 * site.getTotal() / total,
           site.runs, site.getMean() * 1e6, speed / 1e9, 100 * speed / peak.operationsPerSecond,
           site.work.bytes / site.seconds / 1e9, site.kernel);
    std::string_view nodes = site.nodes;
    size_t end = nodes.size() > kMostShownNodeBytes ? nodes.rfind(' ', kMostShownNodeBytes) : nodes.size();
    text.append(nodes.data(), std::min(end, nodes.size()));
    text += end < nodes.size() ? " ...\n" : "\n";
  }
  return text + formatKernels(ranked, total);
}

/// Equal layers share a kernel, so this table is shorter.
std::string Profile::formatKernels(const std::vector<Site> &ranked, double total) {
  struct Kernel {
    std::string_view name;
    Work work;
    int64_t places = 0;
    double seconds = 0;
  };
  std::vector<Site> byName = ranked;
  std::ranges::sort(byName, std::less(), [](const Site &site) { return std::string_view(site.kernel); });
  std::vector<Kernel> kernels;
  for (const Site &site : byName) {
    if (kernels.empty() || kernels.back().name != site.kernel)
      kernels.push_back({site.kernel, site.work});
    ++kernels.back().places;
    kernels.back().seconds += site.getTotal();
  }
  std::ranges::sort(kernels, std::greater(), &Kernel::seconds);

  std::string text = "\n share    places   total ms  kernel            shapes\n";
  for (const Kernel &kernel : kernels) {
    append(text, "%5.1f%% %9" PRId64 " %10.3f  %-17s ", 100 * kernel.seconds / total, kernel.places,
           kernel.seconds * 1e3, kernel.name.data());
    text.append(kernel.work.shapes).push_back('\n');
    for (std::string_view rest = kernel.work.missed; !rest.empty(); rest.remove_prefix(rest.find('\n') + 1))
      text.append("        missed: ").append(rest.data(), rest.find('\n') + 1);
  }
  return text;
}

static void appendJsonString(std::string &text, std::string_view content) {
  text += '"';
  for (unsigned char letter : content) {
    // A name need not be valid UTF-8.
    if (letter < ' ' || letter > '~' || letter == '"' || letter == '\\')
      append(text, "\\u%04x", letter);
    else
      text += static_cast<char>(letter);
  }
  text += '"';
}

std::string Profile::formatTrace() const {
  std::string text = R"({"displayTimeUnit": "ns", "traceEvents": [)";
  for (const Event &event : events) {
    const Site &site = sites[event.site];
    text += &event == events.data() ? "\n" : ",\n";
    append(text, R"({"ph": "X", "pid": 1, "tid": 1, "ts": %.3f, "dur": %.3f, "name": )",
           1e-3 * static_cast<double>(event.start - events.front().start),
           1e-3 * static_cast<double>(event.end - event.start));
    appendJsonString(text, site.kernel);
    text += R"(, "args": {"nodes": )";
    appendJsonString(text, site.nodes);
    text += "}}";
  }
  return text + "\n]}\n";
}

} // namespace sluice::runtime
