// The operators that are ops of TensorFlow under another name.
#include "compiler/frontend/tflite/Operators.h"

using llvm::StringRef;

namespace sluice::tflite {

static OperatorRecord computes(int32_t code, StringRef name, StringRef op, StringRef options = "") {
  return {code, name, options, nullptr, op, Takes::Reals};
}

static OperatorRecord moves(int32_t code, StringRef name, StringRef op, StringRef options = "") {
  return {code, name, options, nullptr, op, Takes::Aligned};
}

static OperatorRecord inspects(int32_t code, StringRef name, StringRef op, StringRef options = "") {
  return {code, name, options, nullptr, op, Takes::Stored};
}

llvm::ArrayRef<OperatorRecord> getDirectOperators() {
  static const OperatorRecord kRecords[] = {
      computes(0, "ADD", "AddV2", "activation:byte"),
      moves(5, "DEPTH_TO_SPACE", "DepthToSpace", "block_size:int"),
      computes(6, "DEQUANTIZE", "Identity"),
      computes(8, "FLOOR", "Floor"),
      computes(13, "LOCAL_RESPONSE_NORMALIZATION", "LRN",
               "depth_radius:int bias:float alpha:float beta:float"),
      computes(14, "LOGISTIC", "Sigmoid"),
      computes(18, "MUL", "Mul", "activation:byte"),
      computes(19, "RELU", "Relu"),
      computes(21, "RELU6", "Relu6"),
      computes(23, "RESIZE_BILINEAR", "ResizeBilinear",
               "unused:int unused:int align_corners:bool half_pixel_centers:bool"),
      moves(26, "SPACE_TO_DEPTH", "SpaceToDepth", "block_size:int"),
      computes(28, "TANH", "Tanh"),
      computes(34, "PAD", "Pad"),
      moves(37, "BATCH_TO_SPACE_ND", "BatchToSpaceND"),
      computes(38, "SPACE_TO_BATCH_ND", "SpaceToBatchND"),
      moves(39, "TRANSPOSE", "Transpose"),
      computes(40, "MEAN", "Mean", "keep_dims:bool"),
      computes(41, "SUB", "Sub", "activation:byte"),
      computes(42, "DIV", "Div", "activation:byte"),
      moves(43, "SQUEEZE", "Squeeze", "squeeze_dims:ints"),
      computes(47, "EXP", "Exp"),
      moves(48, "TOPK_V2", "TopKV2"),
      moves(49, "SPLIT", "Split", "num_split:int"),
      computes(50, "LOG_SOFTMAX", "LogSoftmax"),
      computes(55, "MAXIMUM", "Maximum"),
      inspects(56, "ARG_MAX", "ArgMax", "output_type:type"),
      computes(57, "MINIMUM", "Minimum"),
      computes(58, "LESS", "Less"),
      computes(59, "NEG", "Neg"),
      moves(60, "PADV2", "PadV2"),
      computes(61, "GREATER", "Greater"),
      computes(62, "GREATER_EQUAL", "GreaterEqual"),
      computes(63, "LESS_EQUAL", "LessEqual"),
      moves(64, "SELECT", "Select"),
      moves(65, "SLICE", "Slice"),
      computes(66, "SIN", "Sin"),
      moves(68, "SPARSE_TO_DENSE", "SparseToDense", "validate_indices:bool"),
      moves(69, "TILE", "Tile"),
      moves(70, "EXPAND_DIMS", "ExpandDims"),
      computes(71, "EQUAL", "Equal"),
      computes(72, "NOT_EQUAL", "NotEqual"),
      computes(73, "LOG", "Log"),
      computes(74, "SUM", "Sum", "keep_dims:bool"),
      computes(75, "SQRT", "Sqrt"),
      computes(76, "RSQRT", "Rsqrt"),
      inspects(77, "SHAPE", "Shape"),
      computes(78, "POW", "Pow"),
      inspects(79, "ARG_MIN", "ArgMin", "output_type:type"),
      computes(80, "FAKE_QUANT", "FakeQuantWithMinMaxArgs",
               "min:float max:float num_bits:int narrow_range:bool"),
      computes(81, "REDUCE_PROD", "Prod", "keep_dims:bool"),
      moves(82, "REDUCE_MAX", "Max", "keep_dims:bool"),
      moves(83, "PACK", "Pack", "count:int axis:int"),
      computes(84, "LOGICAL_OR", "LogicalOr"),
      moves(85, "ONE_HOT", "OneHot", "axis:int"),
      computes(86, "LOGICAL_AND", "LogicalAnd"),
      computes(87, "LOGICAL_NOT", "LogicalNot"),
      moves(88, "UNPACK", "Unpack", "num:int axis:int"),
      moves(89, "REDUCE_MIN", "Min", "keep_dims:bool"),
      computes(90, "FLOOR_DIV", "FloorDiv"),
      computes(91, "REDUCE_ANY", "Any", "keep_dims:bool"),
      computes(92, "SQUARE", "Square"),
      computes(93, "ZEROS_LIKE", "ZerosLike"),
      moves(94, "FILL", "Fill"),
      computes(95, "FLOOR_MOD", "FloorMod"),
      computes(96, "RANGE", "Range"),
      moves(97, "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor",
            "align_corners:bool half_pixel_centers:bool"),
      computes(98, "LEAKY_RELU", "LeakyRelu", "alpha:float"),
      computes(99, "SQUARED_DIFFERENCE", "SquaredDifference"),
      computes(101, "ABS", "Abs"),
      moves(102, "SPLIT_V", "SplitV", "num_split:int"),
      moves(103, "UNIQUE", "Unique", "out_idx:type=2"),
      computes(104, "CEIL", "Ceil"),
      moves(105, "REVERSE_V2", "ReverseV2"),
      computes(106, "ADD_N", "AddN"),
      moves(107, "GATHER_ND", "GatherNd"),
      computes(108, "COS", "Cos"),
      computes(109, "WHERE", "Where"),
      inspects(110, "RANK", "Rank"),
      computes(111, "ELU", "Elu"),
      moves(112, "REVERSE_SEQUENCE", "ReverseSequence", "seq_dim:int batch_dim:int"),
      computes(113, "MATRIX_DIAG", "MatrixDiag"),
      computes(114, "QUANTIZE", "Identity"),
      moves(115, "MATRIX_SET_DIAG", "MatrixSetDiag"),
      computes(116, "ROUND", "Round"),
      computes(122, "SCATTER_ND", "ScatterNd"),
      moves(123, "SELECT_V2", "SelectV2"),
      inspects(124, "DENSIFY", "Identity"),
      computes(125, "SEGMENT_SUM", "SegmentSum"),
      computes(128, "CUMSUM", "Cumsum", "exclusive:bool reverse:bool"),
      moves(130, "BROADCAST_TO", "BroadcastTo"),
      computes(131, "RFFT2D", "RFFT2D"),
      computes(140, "REDUCE_ALL", "All", "keep_dims:bool"),
      inspects(145, "BROADCAST_ARGS", "BroadcastArgs"),
      computes(147, "BUCKETIZE", "Bucketize", "boundaries:floats"),
      computes(149, "MULTINOMIAL", "Multinomial", "seed:long seed2:long"),
      moves(151, "DYNAMIC_UPDATE_SLICE", "XlaDynamicUpdateSlice"),
      computes(153, "UNSORTED_SEGMENT_PROD", "UnsortedSegmentProd"),
      computes(154, "UNSORTED_SEGMENT_MAX", "UnsortedSegmentMax"),
      computes(155, "UNSORTED_SEGMENT_SUM", "UnsortedSegmentSum"),
      computes(156, "ATAN2", "Atan2"),
      computes(157, "UNSORTED_SEGMENT_MIN", "UnsortedSegmentMin"),
      computes(158, "SIGN", "Sign"),
      inspects(160, "BITWISE_XOR", "BitwiseXor"),
      inspects(161, "RIGHT_SHIFT", "RightShift"),
  };
  return kRecords;
}

} // namespace sluice::tflite
