#include "compiler/driver/inspect/Drawing.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using llvm::formatv;

namespace sluice::inspect {

using graph::NodeOp;

static constexpr size_t kMostBoxes = 500;
static constexpr size_t kDeepestScope = 12;
static constexpr size_t kLongestLabel = 48;
/// In pixels.
static constexpr double kLetterWidth = 7.3;
static constexpr double kBoxHeight = 38;
static constexpr double kRowHeight = 64;
static constexpr double kGap = 20;

namespace {
struct Box {
  double getWidth() const {
    return kGap +
           kLetterWidth * static_cast<double>(std::min(std::max(name.size(), detail.size()), kLongestLabel));
  }
  double getTop() const { return kGap + kRowHeight * static_cast<double>(row); }

  std::string name;
  std::string detail;
  /// A class of the style sheet.
  StringRef kind = "op";
  int64_t nodeCount = 0;
  /// The boxes that it takes from.
  llvm::SmallSetVector<size_t, 2> sources;
  size_t row = 0;
  double centre = 0;
};
} // namespace

static StringRef getScope(StringRef name, size_t depth) {
  size_t end = 0;
  for (size_t level = 0; level < depth && end != StringRef::npos; ++level)
    end = name.find('/', end + 1);
  return name.take_front(end);
}

/// Weights, constants and nodes that only rename a tensor are left out.
static SmallVector<NodeOp> listDrawnNodes(graph::FuncOp entry) {
  SmallVector<NodeOp> takers;
  for (BlockArgument input : entry.getBody()->getArguments())
    for (Operation *user : input.getUsers())
      if (auto node = dyn_cast<NodeOp>(user))
        takers.push_back(node);
  DenseSet<Operation *> influenced = findInfluenced(takers);
  return llvm::filter_to_vector<6>(entry.getOps<NodeOp>(), [&](NodeOp node) {
    return (takers.empty() || influenced.contains(node)) && !graph::isIdentity(node);
  });
}

static size_t chooseDepth(ArrayRef<NodeOp> nodes) {
  for (size_t depth = kDeepestScope; depth > 1; --depth) {
    llvm::StringSet<> scopes;
    for (NodeOp node : nodes)
      scopes.insert(getScope(node.getName(), depth));
    if (scopes.size() <= kMostBoxes)
      return depth;
  }
  return 1;
}

static std::string describeTensor(Value tensor, const ShapeMap &shapes) {
  if (auto type = dyn_cast<RankedTensorType>(tensor.getType()))
    return describeShape(type.getShape());
  auto shape = isa<OpResult>(tensor) ? shapes.find(getTensorPath(tensor)) : shapes.end();
  return shape == shapes.end() ? "" : describeShape(shape->second);
}

static std::vector<Box> makeBoxes(graph::FuncOp entry, const ShapeMap &shapes, const Roles &roles) {
  std::vector<Box> boxes;
  DenseMap<Value, size_t> makers;
  auto addPort = [&](StringRef name, Value tensor, StringRef kind) {
    boxes.push_back(
        {name.str(), describeElement(graph::getElement(tensor)) + describeTensor(tensor, shapes), kind});
    return boxes.size() - 1;
  };
  auto connect = [&](Value tensor, size_t box) {
    if (auto maker = makers.find(graph::skipIdentities(tensor));
        maker != makers.end() && maker->second != box)
      boxes[box].sources.insert(maker->second);
  };
  for (auto [name, input] :
       llvm::zip_equal(entry.getInputsAttr().getAsValueRange<StringAttr>(), entry.getBody()->getArguments()))
    makers[input] = addPort(name, input, "input");

  SmallVector<NodeOp> nodes = listDrawnNodes(entry);
  size_t depth = chooseDepth(nodes);
  llvm::StringMap<size_t> scopes;
  for (NodeOp node : nodes) {
    auto [scope, isNew] = scopes.try_emplace(getScope(node.getName(), depth), boxes.size());
    Box &box = isNew ? boxes.emplace_back(scope->getKey().str()) : boxes[scope->second];
    box.detail = ++box.nodeCount == 1 ? node.getOp().str() : std::to_string(box.nodeCount) + " nodes";
    box.detail += " " + describeTensor(node->getResult(0), shapes);
    box.kind = roles.isSupported(node) ? box.kind : "unsupported";
    for (Value result : node->getResults())
      makers[result] = scope->second;
  }
  for (NodeOp node : nodes)
    for (Value input : node.getInputs())
      connect(input, makers[node.getDone()]);
  for (auto [name, output] : llvm::zip_equal(entry.getOutputsAttr().getAsValueRange<StringAttr>(),
                                             cast<graph::ReturnOp>(entry.getBody()->back()).getValues()))
    connect(output, addPort(name, output, "output"));
  return boxes;
}

/// A box goes below the earlier boxes that it takes from, and as close to their middle as its row allows.
static void layOut(MutableArrayRef<Box> boxes) {
  std::vector<SmallVector<Box *>> rows;
  for (auto [index, box] : llvm::enumerate(boxes)) {
    for (size_t source : box.sources)
      box.row = source < index ? std::max(box.row, boxes[source].row + 1) : box.row;
    rows.resize(std::max(rows.size(), box.row + 1));
    rows[box.row].push_back(&box);
  }
  for (SmallVector<Box *> &row : rows) {
    double middle = 0;
    double width = 0;
    for (Box *box : row) {
      auto above =
          llvm::filter_to_vector<2>(box->sources, [&](size_t at) { return boxes[at].row < box->row; });
      for (size_t source : above)
        box->centre += boxes[source].centre / static_cast<double>(above.size());
      middle += box->centre / static_cast<double>(row.size());
      width += box->getWidth() + kGap;
    }
    std::ranges::sort(row, std::less(), [](const Box *box) { return std::pair(box->centre, box); });
    double left = middle - width / 2;
    for (Box *box : row) {
      box->centre = left + (box->getWidth() + kGap) / 2;
      left += box->getWidth() + kGap;
    }
  }
}

static std::string escape(StringRef text) {
  std::string valid = llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
  std::erase_if(valid, [](unsigned char letter) { return letter < ' '; });
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(valid, stream);
  return escaped;
}

/// The end of a name says the most.
static std::string shorten(StringRef text) {
  return escape(text.size() <= kLongestLabel ? text.str() : "..." + text.take_back(kLongestLabel - 3).str());
}

/// An edge that passes other rows swings out to the side, to get around their boxes.
static void drawEdge(const Box &from, const Box &to, raw_ostream &stream) {
  double start = from.getTop() + kBoxHeight;
  double swing = to.row == from.row + 1 ? 0 : std::max(from.getWidth(), to.getWidth());
  double pull = to.row == from.row + 1 ? (kRowHeight - kBoxHeight) / 2 : kGap;
  stream << formatv(R"(<path d="M{0:f0},{1:f0} C{2:f0},{3:f0} {4:f0},{5:f0} {6:f0},{7:f0}"/>)", from.centre,
                    start, from.centre + swing, start + pull, to.centre + swing, to.getTop() - pull,
                    to.centre, to.getTop())
         << "\n";
}

static void drawBox(const Box &box, raw_ostream &stream) {
  stream << formatv(R"svg(<g class="{0}" transform="translate({1:f0},{2:f0})"><title>{3}</title>)svg",
                    box.kind, box.centre, box.getTop(), escape(box.name))
         << formatv(R"(<rect x="{0:f0}" width="{1:f0}" height="{2:f0}" rx="6"/>)", -box.getWidth() / 2,
                    box.getWidth(), kBoxHeight)
         << formatv(R"(<text y="16">{0}</text><text y="31" class="detail">{1}</text></g>)", shorten(box.name),
                    shorten(box.detail))
         << "\n";
}

static constexpr StringLiteral kStyle = R"(<style>
svg { background: white }
text { font: 12px monospace; text-anchor: middle }
rect { fill: #f3f4f6; stroke: #6b7280 }
path { fill: none; stroke: #6b7280; marker-end: url(#arrow) }
.detail { fill: #4b5563 }
.input rect { fill: #dbeafe }
.output rect { fill: #dcfce7 }
.unsupported rect { fill: #fecaca }
</style>
<marker id="arrow" orient="auto" refX="6" refY="3" markerWidth="6" markerHeight="6">
<polygon points="0,0 6,3 0,6" fill="#6b7280"/></marker>
)";

void drawEntry(graph::FuncOp entry, const ShapeMap &shapes, const Roles &roles, raw_ostream &stream) {
  std::vector<Box> boxes = makeBoxes(entry, shapes, roles);
  layOut(boxes);
  double left = 0;
  double right = 0;
  double bottom = 0;
  double widest = 0;
  for (const Box &box : boxes) {
    left = std::min(left, box.centre - box.getWidth() / 2 - kGap);
    right = std::max(right, box.centre);
    bottom = std::max(bottom, box.getTop() + kRowHeight);
    widest = std::max(widest, box.getWidth());
  }
  stream << formatv(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{1:f0}" height="{2:f0}" )"
                    R"(viewBox="{0:f0} 0 {1:f0} {2:f0}">)",
                    left, right + widest - left, bottom)
         << "\n"
         << kStyle;
  for (const Box &box : boxes)
    for (size_t source : box.sources)
      drawEdge(boxes[source], box, stream);
  for (const Box &box : boxes)
    drawBox(box, stream);
  stream << "</svg>\n";
}

} // namespace sluice::inspect
