// Kernels whose members pass a few rows on through scratch memory. A member is written as if its tensors were
// whole: it is given addresses at which they would start.
#include "compiler/backend/cpu/Blocks.h"
#include "compiler/backend/cpu/FewRows.h"
#include "compiler/backend/cpu/RunningSoftmax.h"
#include "compiler/backend/cpu/Scratch.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

/// Keys and values are packed again for each band of queries, so a band should not be much smaller.
static constexpr int64_t kMostBandRows = 132;

namespace {

struct Member {
  /// What `Blocks` needs for so many rows at a time.
  Workload planRows(Frame &frame, Int rows) {
    Gemm product = describeGemm(kernel, frame);
    product.batches = 1;
    product.rows = rows;
    Workload work = Blocks(product, kernel.target).getWorkload();
    return {1, work.units * work.cyclesPerUnit, Blocks::getMostScratchBytes()};
  }

  /// `areKnownFew` says that `FewRows` suits them, so that no other code is needed.
  void emitRows(Frame frame, Int batch, Int firstRow, Int rows, bool areKnownFew = false) {
    Int areFew = areKnownFew ? 1 : FewRows::suits(kernel, rows);
    frame.code.ifThen(areFew, [&] { FewRows(kernel, frame).emitRows(batch, firstRow, rows); });
    frame.code.ifThen(1 - areFew, [&] {
      Gemm product = describeGemm(kernel, frame);
      product.firstRow = firstRow;
      product.rows = rows;
      Blocks(product, kernel.target).emitBatch(frame, batch);
    });
  }

  FusionOp op;
  Kernel kernel;
};

/// A product, softmax or the like along its rows, and another product. A unit is a band of one batch's rows.
class Attention {
public:
  Attention(MutableArrayRef<Member> members, Frame &frame)
      : scoring(members[0]), weighting(members[1]), mixing(members[2]), frame(frame) {
    Ints shape = frame.evaluator.getShape(mixing.kernel.getAnchor<MatMulOp>().getLhs());
    columns = shape.pop_back_val();
    rows = shape.pop_back_val();
    batches = product(shape);
    bandRows = balance(rows, kMostBandRows);
    bands = ceilDiv(rows, bandRows);
    goesByBlocks = RunningSoftmax::suits(weighting.kernel, columns);
    Int areFew = FewRows::suits(scoring.kernel, bandRows) * FewRows::suits(mixing.kernel, bandRows);
    takesWholeRows = goesByBlocks ? areFew : 1;
    ScratchLayout scores;
    scores.addFloats(takesWholeRows * bandRows * columns);
    membersOffset = scores.getBytes();
  }

  Workload getWorkload() {
    Workload first = scoring.planRows(frame, countRows(0));
    Workload row = cpu::planRows(weighting.kernel, frame.evaluator);
    Workload last = mixing.planRows(frame, countRows(0));
    if (goesByBlocks)
      first.scratchBytes = first.scratchBytes + RunningSoftmax::getScratchBytes(mixing.kernel, kMostBandRows);
    return {batches * bands, first.cyclesPerUnit + bandRows * row.cyclesPerUnit + last.cyclesPerUnit,
            membersOffset + max(max(first.scratchBytes, last.scratchBytes), row.scratchBytes)};
  }

  void emitUnit(Int unit) {
    Int batch = unit / bands;
    Int firstRow = unit % bands * bandRows;
    Int count = countRows(firstRow);
    frame.code.ifThen(takesWholeRows, [&] { emitWholeRows(batch, firstRow, count); });
    frame.code.ifThen(1 - takesWholeRows, [&] {
      RunningSoftmax(scoring.kernel, scoring.op, weighting.kernel, mixing.kernel, frame, kMostBandRows)
          .emitBand(batch, firstRow, count);
    });
  }

private:
  void emitWholeRows(Int batch, Int firstRow, Int count) {
    Code &code = frame.code;
    Int start = batch * rows + firstRow;
    // The middle member reads only where it writes, so it works in place.
    Value scores = code.advance(frame.scratch, code.getF32Type(), 0 - start * columns);
    frame.evaluator.place(scoring.op, scores);
    frame.evaluator.place(weighting.op, scores);
    Frame inner{code, frame.evaluator, scores, frame.getScratch(membersOffset)};
    scoring.emitRows(inner, batch, firstRow, count, goesByBlocks);
    code.forEach(start, start + count, 1, [&](Int row) { emitRow(weighting.kernel, inner, row); });
    inner.output = frame.output;
    mixing.emitRows(inner, batch, firstRow, count, goesByBlocks);
  }

  Int countRows(Int firstRow) const { return getRemaining(rows, firstRow, bandRows); }

  Member &scoring;
  Member &weighting;
  Member &mixing;
  Frame &frame;
  Int batches;
  Int rows;
  Int columns;
  Int bandRows;
  Int bands;
  /// Unless the rows are few, which keeps their scores small anyway.
  bool goesByBlocks;
  Int takesWholeRows;
  Int membersOffset;
};

/// A product, and softmax or the like along its rows. Training keeps attention's weights, and takes the same
/// two steps for their gradient. A unit is a band of one batch's rows.
class Weighting {
public:
  Weighting(MutableArrayRef<Member> members, Frame &frame)
      : scoring(members[0]), weighting(members[1]), frame(frame) {
    Ints shape = frame.evaluator.getShape(scoring.kernel.getAnchor<MatMulOp>());
    columns = shape.pop_back_val();
    rows = shape.pop_back_val();
    batches = product(shape);
    bandRows = balance(rows, kMostBandRows);
    ScratchLayout scores;
    scores.addFloats(bandRows * columns);
    membersOffset = scores.getBytes();
  }

  Workload getWorkload() {
    Workload first = scoring.planRows(frame, getRemaining(rows, 0, bandRows));
    Workload row = cpu::planRows(weighting.kernel, frame.evaluator);
    return {batches * ceilDiv(rows, bandRows), first.cyclesPerUnit + bandRows * row.cyclesPerUnit,
            membersOffset + max(first.scratchBytes, row.scratchBytes)};
  }

  void emitUnit(Int unit) {
    Code &code = frame.code;
    Int bands = ceilDiv(rows, bandRows);
    Int firstRow = unit % bands * bandRows;
    Int count = getRemaining(rows, firstRow, bandRows);
    Int start = unit / bands * rows + firstRow;
    Value scores = code.advance(frame.scratch, code.getF32Type(), 0 - start * columns);
    frame.evaluator.place(scoring.op, scores);
    Frame inner{code, frame.evaluator, scores, frame.getScratch(membersOffset)};
    scoring.emitRows(inner, unit / bands, firstRow, count);
    inner.output = frame.output;
    code.forEach(start, start + count, 1, [&](Int row) { emitRow(weighting.kernel, inner, row); });
  }

private:
  Member &scoring;
  Member &weighting;
  Frame &frame;
  Int batches;
  Int rows;
  Int columns;
  Int bandRows;
  Int membersOffset;
};

/// A depthwise convolution, with a convolution before it, a pointwise one after it, or both. A unit is one
/// row of the result. The rows under its window stay in a ring, so the next unit adds only those that are
/// new.
class Bottleneck {
public:
  Bottleneck(MutableArrayRef<Member> members, Frame &frame) : frame(frame) {
    expanding = members.front().kernel.kind == KernelKind::Conv ? &members.front() : nullptr;
    projecting = members.back().kernel.kind == KernelKind::Conv ? &members.back() : nullptr;
    filtering = &members[expanding ? 1 : 0];
    op = filtering->kernel.getAnchor<ConvOp>();
    inputShape = frame.evaluator.getShape(op.getInput());
    resultShape = frame.evaluator.getShape(op);
    span = (op.getFilter().getType().getDimSize(0) - 1) * op.getDilations().front() + 1;
    scratch.addTag();
    ringOffset = scratch.addFloats(expanding ? span * getRowLength(inputShape) : 0);
    lineOffset = scratch.addFloats(projecting ? getRowLength(resultShape) : 0);
  }

  Workload getWorkload() {
    Workload work = planDepthwise(filtering->kernel);
    auto add = [&](Member *member, Int pixels, int64_t times) {
      Workload part = member ? member->planRows(frame, pixels) : Workload();
      work.cyclesPerUnit = work.cyclesPerUnit + part.cyclesPerUnit * times;
      work.scratchBytes = max(work.scratchBytes, part.scratchBytes);
    };
    add(expanding, inputShape[2], op.getStrides().front());
    add(projecting, resultShape[2], 1);
    work.scratchBytes = work.scratchBytes + scratch.getBytes();
    return work;
  }

  void emitUnit(Int unit) {
    Frame inner{frame.code, frame.evaluator, frame.output, frame.getScratch(scratch.getBytes())};
    if (expanding)
      fillRing(inner, unit);
    if (projecting)
      inner.output = getOrigin(lineOffset, 0 - unit, resultShape);
    emitDepthwiseRow(filtering->kernel, inner, unit, expanding ? span : 0);
    if (!projecting)
      return;
    frame.evaluator.place(filtering->op, std::exchange(inner.output, frame.output));
    projecting->emitRows(inner, 0, unit * resultShape[2], resultShape[2]);
  }

private:
  static Int getRowLength(ArrayRef<Int> shape) { return shape[2] * shape[3]; }

  Value getOrigin(Int offset, Int rows, ArrayRef<Int> shape) {
    return frame.code.advance(frame.getScratch(offset), frame.code.getF32Type(), rows * getRowLength(shape));
  }

  void fillRing(Frame inner, Int unit) {
    int64_t stride = op.getStrides().front();
    Int row = unit % resultShape[1];
    Int top = row * stride - (op.getLows().empty() ? 0 : frame.evaluator.getScalar(op.getLows().front()));
    Int continues = isEqual(exchangeTag(frame, unit), unit - 1) * (0 < row);
    Int firstNew = top + continues * std::max<int64_t>(span - stride, 0);
    frame.code.forEach(max(firstNew, 0), min(top + span, inputShape[1]), 1, [&](Int y) {
      Int inputRow = unit / resultShape[1] * inputShape[1] + y;
      inner.output = getOrigin(ringOffset, y % span - inputRow, inputShape);
      expanding->emitRows(inner, 0, inputRow * inputShape[2], inputShape[2]);
    });
    frame.evaluator.place(expanding->op, frame.getScratch(ringOffset));
  }

  Frame &frame;
  Member *expanding;
  Member *filtering;
  Member *projecting;
  ConvOp op;
  Ints inputShape;
  Ints resultShape;
  int64_t span;
  ScratchLayout scratch;
  Int ringOffset;
  Int lineOffset;
};

} // namespace

template <typename Chain>
static void launchChain(Kernel &kernel, MutableArrayRef<Member> members) {
  kernel.launch(Chain(members, kernel.getLauncherFrame()).getWorkload(),
                [&](Frame &frame, Int unit) { Chain(members, frame).emitUnit(unit); });
}

void emitChainKernel(Kernel &kernel) {
  SmallVector<Member> members;
  for (FusionOp op : kernel.body->getOps<FusionOp>())
    members.push_back({op, kernel.getMember(op)});
  members.back().kernel.placement = kernel.placement;
  if (members.back().kernel.kind == KernelKind::Rows)
    launchChain<Weighting>(kernel, members);
  else if (members.front().kernel.kind == KernelKind::Matmul)
    launchChain<Attention>(kernel, members);
  else
    launchChain<Bottleneck>(kernel, members);
}

} // namespace sluice::cpu
