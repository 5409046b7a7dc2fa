#include "tools/sluice/inspect/Graphviz.h"

#include "compiler/support/Files.h"
#include "compiler/support/PendingFile.h"
#include "compiler/support/PlainText.h"

#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"

using namespace mlir;

namespace sluice::inspect {

static constexpr size_t kLongestLabel = 48;
static constexpr unsigned kMostSeconds = 120;

static constexpr StringLiteral kOpening = R"(digraph model {
graph [fontname="Helvetica", fontsize=11, nodesep=0.25, ranksep=0.3, newrank=true, labeljust=l]
node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", color="#6b7280", height=0.4]
edge [color="#6b7280", arrowsize=0.6]
)";

/// By the kinds of boxes and of edges.
static constexpr StringLiteral kBoxStyles[] = {R"(fillcolor="#f3f4f6")", R"(fillcolor="#dbeafe")",
                                               R"(fillcolor="#dcfce7")", R"(fillcolor="#fde68a")",
                                               R"(fillcolor="#fee2e2", color=red, penwidth=2)"};
static constexpr StringLiteral kEdgeStyles[] = {"style=dashed", "style=solid", "constraint=false"};

/// The end of a name says the most.
static std::string toLabel(StringRef name) {
  std::string text = toPrintable(
      name.size() <= kLongestLabel ? name.str() : "..." + name.take_back(kLongestLabel - 3).str());
  // Graphviz passes on what looks like an entity of XML, unless an invisible character breaks it up.
  StringRef ampersand = name.contains(';') ? "&amp;\u2060" : "&amp;";
  std::string label;
  for (char letter : text) {
    if (letter == '"' || letter == '\\')
      label += '\\';
    label += letter == '&' ? ampersand : StringRef(&letter, 1);
  }
  return label;
}

static void writeCluster(const Drawing &drawing, size_t cluster, raw_ostream &stream) {
  for (auto [index, box] : llvm::enumerate(drawing.boxes))
    if (box.cluster == cluster)
      stream << llvm::formatv(R"({0} [label="{1}\n{2}", {3}{4}])", index, toLabel(box.name),
                              toLabel(box.detail), kBoxStyles[box.kind],
                              box.nodeCount > 1 ? ", peripheries=2" : "")
             << "\n";
  for (auto [index, inner] : llvm::drop_begin(llvm::enumerate(drawing.clusters))) {
    if (inner.parent != cluster)
      continue;
    stream << llvm::formatv(R"(subgraph cluster_{0} {{ label="{1}"; style=rounded; color="{2}")", index,
                            toLabel(inner.label), inner.isLoop ? "#7c3aed" : "#0d9488")
           << "\n";
    writeCluster(drawing, index, stream);
    stream << "}\n";
  }
}

static void writeDot(const Drawing &drawing, raw_ostream &stream) {
  stream << kOpening;
  writeCluster(drawing, 0, stream);
  for (auto [ends, kind] : drawing.edges)
    stream << llvm::formatv("{0} -> {1} [{2}]\n", ends.first, ends.second, kEdgeStyles[kind]);
  for (auto [first, second] : drawing.races)
    if (first != second)
      stream << llvm::formatv("{0} -> {1} [color=red, penwidth=2, dir=both, constraint=false]\n", first,
                              second);
  stream << "}\n";
}

llvm::Error writeSvg(const Drawing &drawing, StringRef path) {
  llvm::ErrorOr<std::string> dot = llvm::sys::findProgramByName("dot");
  if (!dot)
    return makeError("--svg needs the program dot; install Graphviz, as with `apt-get install graphviz`");
  SmallString<128> source;
  if (std::error_code error = llvm::sys::fs::createTemporaryFile("sluice", "dot", source))
    return makeError("cannot make a temporary file: {0}; set TMPDIR to a writable folder", error.message());
  std::string picture = (source + ".svg").str();
  llvm::FileRemover removeSource(source);
  llvm::FileRemover removePicture(picture);
  if (llvm::Error error = writeWholeFile(source, [&](raw_ostream &stream) { writeDot(drawing, stream); }))
    return error;
  if (llvm::sys::ExecuteAndWait(*dot, {"dot", "-Tsvg", "-o", picture, source}, std::nullopt, {},
                                kMostSeconds) != 0)
    return makeError("Graphviz could not lay the graph out; draw a part of it, with --feed and --fetch");
  llvm::Expected<MappedFile> content = mapFile(picture);
  if (!content)
    return content.takeError();
  return writeWholeFile(path, [&](raw_ostream &stream) { stream << (*content)->getBuffer(); });
}

} // namespace sluice::inspect
