#include "tools/sluice/report/Page.h"

#include "compiler/support/Files.h"
#include "compiler/support/PendingFile.h"
#include "compiler/support/PlainText.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Interface.h"
#include "dialects/common/Processes.h"
#include "tools/sluice/report/MemoryPlan.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using llvm::formatv;

namespace sluice {

static constexpr double kChartWidth = 1000;
static constexpr double kChartHeight = 260;

static constexpr StringLiteral kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 14px system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; color: #111827 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: 3px 8px; border-bottom: 1px solid #e5e7eb; white-space: nowrap }
th { position: sticky; top: 0; background: white }
tr:target { background: #fef3c7 }
.number { text-align: right; font-variant-numeric: tabular-nums }
.nodes { white-space: normal; overflow-wrap: anywhere; font: 12px monospace; width: 50% }
svg { width: 100%; background: #f9fafb; border: 1px solid #e5e7eb }
rect { fill: #93c5fd; stroke: #1d4ed8; stroke-width: 0.5 }
rect:hover { fill: #f59e0b }
</style>
)";

namespace {
struct Timing {
  double microseconds = 0;
  int64_t runs = 0;
};

/// By the kernel's name and those of its nodes.
using Timings = llvm::StringMap<Timing>;
} // namespace

static llvm::Expected<Timings> readTrace(StringRef path) {
  Timings timings;
  if (path.empty())
    return timings;
  llvm::Expected<MappedFile> file = mapFile(path);
  if (!file)
    return file.takeError();
  std::optional<llvm::json::Value> trace =
      llvm::expectedToOptional(llvm::json::parse(decodeText((*file)->getBuffer()).value_or("")));
  const llvm::json::Object *root = trace ? trace->getAsObject() : nullptr;
  const llvm::json::Array *events = root ? root->getArray("traceEvents") : nullptr;
  if (!events)
    return makeError("{0} is not the trace of a program that was compiled with --profile", path);
  for (const llvm::json::Value &item : *events) {
    const llvm::json::Object *event = item.getAsObject();
    const llvm::json::Object *details = event ? event->getObject("args") : nullptr;
    if (!details)
      continue;
    Timing &timing =
        timings[(event->getString("name").value_or("") + " " + details->getString("nodes").value_or(""))
                    .str()];
    timing.microseconds += event->getNumber("dur").value_or(0);
    ++timing.runs;
  }
  return timings;
}

static std::string escape(StringRef text) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(toPrintable(text), stream);
  return escaped;
}

namespace {
class Page {
public:
  Page(const Timings &timings, raw_ostream &stream) : timings(timings), stream(stream) {
    for (const auto &timing : timings)
      totalMicroseconds += timing.getValue().microseconds;
  }

  void addEntry(Operation *entry, const MemoryPlan &plan) {
    stream << "<h2>Entry " << escape(describeEntry(entry)) << "</h2>\n<ul>\n";
    for (const MemoryPlan::Arena &arena : plan.arenas)
      stream << "<li>" << describe(arena) << "\n";
    stream << "<li>weights: " << plan.weightBytes << " bytes\n</ul>\n";
    addChart(plan);
    addTable(plan);
    firstRow += plan.steps.size();
  }

  bool hasUsedTimings = false;

private:
  void addChart(const MemoryPlan &plan) {
    int64_t bytes = 0;
    for (const MemoryPlan::Arena &arena : plan.arenas)
      bytes += arena.bytes;
    if (bytes == 0 || plan.steps.empty())
      return;
    stream << "<h3>Memory over time</h3>\n<p>The kernels run from left to right, and the " << bytes
           << " bytes of the arenas go upwards. Each block is a result, and leads to its kernel.</p>\n"
           << formatv(R"(<svg viewBox="0 0 {0:f0} {1:f0}">)", kChartWidth, kChartHeight) << "\n";
    auto toWidth = [&](size_t steps) {
      return kChartWidth * static_cast<double>(steps) / static_cast<double>(plan.steps.size());
    };
    auto toHeight = [&](int64_t size) {
      return kChartHeight * static_cast<double>(size) / static_cast<double>(bytes);
    };
    for (auto [index, step] : llvm::enumerate(plan.steps)) {
      if (!step.offset)
        continue;
      stream << formatv(R"(<a href="#k{0}"><rect x="{1:f2}" y="{2:f2}" width="{3:f2}" height="{4:f2}">)",
                        firstRow + index, toWidth(index), kChartHeight - toHeight(*step.offset + step.bytes),
                        toWidth(step.lastUse + 1 - index), toHeight(step.bytes))
             << formatv("<title>{0} {1}: {2}</title></rect></a>\n", escape(step.kernel),
                        describeShape(step.type.getShape()),
                        escape(step.nodes.empty() ? "" : step.nodes.front()));
    }
    stream << "</svg>\n";
  }

  void addTiming(const MemoryPlan::Step &step) {
    Timing timing = timings.lookup((step.kernel + " " + llvm::join(step.nodes, " ")).str());
    if (timing.microseconds <= 0) {
      stream << "<td><td>";
      return;
    }
    hasUsedTimings = true;
    stream << formatv(R"(<td class="number">{0:f1}<td><progress value="{1:f4}"></progress> {1:p1})",
                      timing.microseconds / static_cast<double>(timing.runs),
                      timing.microseconds / totalMicroseconds);
  }

  void addTable(const MemoryPlan &plan) {
    stream << R"(<h3>Kernels</h3><table><tr><th>Kernel<th>Result<th class="number">Bytes<th>Place)"
           << (timings.empty() ? "" : R"(<th class="number">&micro;s each<th>Share of the time)")
           << "<th>Nodes\n";
    for (auto [index, step] : llvm::enumerate(plan.steps)) {
      stream << formatv(R"(<tr id="k{0}"><td>{1}<td>{2}<td class="number">{3}<td>{4})", firstRow + index,
                        escape(step.kernel), describeShape(step.type.getShape()), step.describeBytes(),
                        step.place);
      if (!timings.empty())
        addTiming(step);
      stream << R"(<td class="nodes">)" << llvm::join(llvm::map_range(step.nodes, escape), "<br>") << "\n";
    }
    stream << "</table>\n";
  }

  const Timings &timings;
  raw_ostream &stream;
  double totalMicroseconds = 0;
  size_t firstRow = 0;
};
} // namespace

llvm::Error writePage(ModuleOp module, const Options &options, StringRef devices) {
  llvm::Expected<Timings> timings = readTrace(options.trace);
  if (!timings)
    return timings.takeError();
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << kHead << formatv("<title>{0}</title>\n<h1>{0}</h1>\n", escape(options.model.path));
  if (!devices.empty())
    stream << "<h2>Devices</h2>\n<pre>" << escape(devices) << "</pre>\n";
  SymbolTable kernels(module);
  Page page(*timings, stream);
  for (Operation *entry : getEntries(module))
    page.addEntry(entry, MemoryPlan(entry, kernels));
  if (!timings->empty() && !page.hasUsedTimings)
    return makeError("{0} times none of these kernels; profile the same model with the same flags",
                     options.trace);
  return writeWholeFile(options.reportPage, [&](raw_ostream &file) { file << text << "</html>\n"; });
}

} // namespace sluice
