// Depthwise convolutions over two axes. A tile is several pixels of one output row by one vector of channels,
// so that each loaded input serves all the windows that cover it.
#include "compiler/backend/cpu/Kernel.h"
#include "compiler/backend/cpu/StoredImages.h"
#include "compiler/backend/kernel/Functions.h"

#include <map>

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

static constexpr int64_t kTilePixels = 7;

namespace {

/// One spatial axis.
struct Axis {
  Int inputs;
  Int outputs;
  Int low;
  int64_t taps;
  int64_t stride;
  int64_t dilation;

  Int getInput(Int output, Int tap) const { return output * stride + tap * dilation - low; }
};

class RowEmitter {
public:
  RowEmitter(Kernel &kernel, Frame &frame, Int unit, int64_t ringRows)
      : kernel(kernel), frame(frame), code(frame.code), op(kernel.getAnchor<ConvOp>()), types(op.getTypes()),
        height(getAxis(0)), width(getAxis(1)), channels(op.getType().getShape().back()),
        image(unit / height.outputs), row(unit % height.outputs), ringRows(ringRows) {}

  void emit();

private:
  Axis getAxis(size_t index);
  void emitTile(Int firstPixel, int64_t pixels, bool nearEdge);
  void finish(Int pixel, const Lanes &channel, Vector vector, Value sums);
  void finishRow();
  Values addFilterRow(Int tap, Int firstPixel, bool nearEdge, const Lanes &channel, Vector vector,
                      ValueRange sums);

  Kernel &kernel;
  Frame &frame;
  Code &code;
  ConvOp op;
  ContractionTypes types;
  Axis height;
  Axis width;
  int64_t channels;
  Int image;
  Int row;
  int64_t ringRows;
};

} // namespace

Axis RowEmitter::getAxis(size_t index) {
  const Evaluator &sizes = frame.evaluator;
  return {.inputs = sizes.getShape(op.getInput())[index + 1],
          .outputs = sizes.getShape(op)[index + 1],
          .low = op.getLows().empty() ? 0 : sizes.getScalar(op.getLows()[index]),
          .taps = op.getFilter().getType().getDimSize(index),
          .stride = op.getStrides()[index],
          .dilation = op.getDilations()[index]};
}

Values RowEmitter::addFilterRow(Int tap, Int firstPixel, bool nearEdge, const Lanes &channel, Vector vector,
                                ValueRange sums) {
  auto loadChannels = [&](Type element, Value pointer, Int offset) {
    Type stored = getRegisterType(element);
    return code.load(VectorType::get(vector.width, stored),
                     code.advance(pointer, stored, offset + channel.base));
  };
  Values weights;
  for (int64_t column = 0; column < width.taps; ++column)
    weights.push_back(widenRight(code, types,
                                 loadChannels(types.right, frame.evaluator.getPointer(op.getFilter()),
                                              (tap * width.taps + column) * channels)));

  // For each input column, the pixels and taps that read it.
  std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>> readers;
  for (int64_t pixel = 0; pixel < std::ssize(sums); ++pixel)
    for (int64_t column = 0; column < width.taps; ++column)
      readers[pixel * width.stride + column * width.dilation].emplace_back(pixel, column);

  Int inputRow = height.getInput(row, tap);
  StoredImages stored(op.getInput(), frame.evaluator);
  Int rowStart = ringRows > 0 ? inputRow % ringRows * width.inputs : stored.linearize(image, {inputRow, 0});
  Int firstInput = width.getInput(firstPixel, 0);
  Values updated(sums);
  for (const auto &[offset, uses] : readers) {
    Int exists = nearEdge ? isInside(firstInput + offset, width.inputs) : 1;
    if (exists.is(0))
      continue;
    auto loadInput = [&] {
      return Values{loadChannels(types.left, stored.pointer, stored.locate(rowStart + firstInput + offset))};
    };
    Value input =
        code.ifElse(exists, loadInput,
                    [&] {
                      return Values{code.getZero(VectorType::get(vector.width, getRegisterType(types.left)))};
                    })
            .front();
    for (auto [pixel, column] : uses)
      updated[pixel] = multiplyAdd(code, types, input, weights[column], updated[pixel]);
  }
  return updated;
}

void RowEmitter::emitTile(Int firstPixel, int64_t pixels, bool nearEdge) {
  // Rows of the filter that lie in the padding are skipped.
  Int top = height.getInput(row, 0);
  Int firstTap = ceilDiv(max(0 - top, 0), height.dilation);
  Int endTap = min(ceilDiv(max(height.inputs - top, 0), height.dilation), height.taps);
  int64_t lanes = kernel.target.getLanes(sizeof(float));
  VectorLoop::over(channels, lanes).run(code, 0, channels, [&](const Lanes &channel, Vector vector) {
    Values zeros(pixels, code.getZero(VectorType::get(vector.width, types.accumulator)));
    Values sums = code.forCarrying(firstTap, endTap, 1, zeros, [&](Int tap, ValueRange carried) {
      return addFilterRow(tap, firstPixel, nearEdge, channel, vector, carried);
    });
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      if (kernel.hasLongChains())
        code.store(sums[pixel], code.advance(frame.scratch, types.accumulator,
                                             (firstPixel + pixel) * channels + channel.base));
      else
        finish(firstPixel + pixel, channel, vector, sums[pixel]);
    }
  });
}

void RowEmitter::finish(Int pixel, const Lanes &channel, Vector vector, Value sums) {
  kernel.finish(frame, op, frame.evaluator.makePoint(op, {image, row, pixel, channel}, vector), sums);
}

/// The sums of the row have waited in scratch memory, so that a long epilogue gets wide vectors.
void RowEmitter::finishRow() {
  int64_t lanes = kInterleaved * kernel.target.getLanes(sizeof(float));
  code.forEach(0, width.outputs, 1, [&](Int pixel) {
    Value sums = code.advance(frame.scratch, types.accumulator, pixel * channels);
    VectorLoop::over(channels, lanes).run(code, 0, channels, [&](const Lanes &channel, Vector vector) {
      finish(pixel, channel, vector, LaneMath(code, vector).load(types.accumulator, sums, channel));
    });
  });
}

/// Whole tiles cover the pixels whose windows lie inside the input. With static sizes the edges get tiles
/// too, whose tests are all decided here; otherwise they go a pixel at a time.
void RowEmitter::emit() {
  int64_t span = (width.taps - 1) * width.dilation + 1;
  Int insideBegin = min(ceilDiv(max(width.low, 0), width.stride), width.outputs);
  Int insideEnd = min(max(width.inputs + width.low - span + width.stride, 0) / width.stride, width.outputs);
  bool hasNarrowEdges =
      (insideBegin <= kTilePixels).is(1) && (width.outputs - insideEnd <= kTilePixels).is(1);
  Int tilesBegin =
      hasNarrowEdges ? min(ceilDiv(insideBegin, kTilePixels) * kTilePixels, width.outputs) : insideBegin;
  Int tilesEnd = tilesBegin + max(insideEnd - tilesBegin, 0) / kTilePixels * kTilePixels;

  auto emitEdge = [&](Int begin, Int end) {
    if (!hasNarrowEdges) {
      code.forEach(begin, end, 1, [&](Int pixel) { emitTile(pixel, 1, /*nearEdge=*/true); });
      return;
    }
    int64_t last = end.getKnown().value_or(0);
    for (int64_t pixel = begin.getKnown().value_or(0); pixel < last; pixel += kTilePixels)
      emitTile(pixel, std::min(kTilePixels, last - pixel), /*nearEdge=*/true);
  };
  emitEdge(0, tilesBegin);
  code.forEach(tilesBegin, tilesEnd, kTilePixels,
               [&](Int pixel) { emitTile(pixel, kTilePixels, /*nearEdge=*/false); });
  emitEdge(tilesEnd, width.outputs);
  if (kernel.hasLongChains())
    finishRow();
}

Workload planDepthwise(Kernel &kernel) {
  auto op = kernel.getAnchor<ConvOp>();
  Ints shape = kernel.getSizes().getShape(op);
  Int vectors = shape[2] * ceilDiv(shape[3], kernel.target.getLanes(sizeof(float)));
  int64_t taps = llvm::product_of(op.getFilter().getType().getShape().drop_back());
  return {.units = shape[0] * shape[1],
          .cyclesPerUnit = vectors * (taps / 2 + kernel.estimateCycles()),
          .scratchBytes = kernel.hasLongChains() ? shape[2] * shape[3] * int64_t{sizeof(float)} : 0};
}

void emitDepthwiseRow(Kernel &kernel, Frame &frame, Int unit, int64_t ringRows) {
  RowEmitter(kernel, frame, unit, ringRows).emit();
}

void emitDepthwiseKernel(Kernel &kernel) {
  kernel.launch(planDepthwise(kernel),
                [&](Frame &frame, Int unit) { emitDepthwiseRow(kernel, frame, unit); });
}

} // namespace sluice::cpu
