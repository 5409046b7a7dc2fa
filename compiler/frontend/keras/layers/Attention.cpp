// Attention.
#include "compiler/frontend/keras/Call.h"

#include "dialects/graph/DataTypes.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

/// A masked score gets this added, so a row that is all masked still has a sum.
static constexpr double kHiddenScore = -1e9;

/// Of the shape queries by keys.
static Tensor makeCausalMask(Tensor queries, Tensor keys) {
  return emit("GreaterEqual", {expand(emit("Range", {0, queries, 1}), 1), emit("Range", {0, keys, 1})});
}

static Tensor intersect(Tensor first, Tensor second) {
  return first ? emit("LogicalAnd", {first, second}) : second;
}

static Tensor toBooleans(Tensor mask) { return convert(mask, mask.writer->builder.getI1Type()); }

static Tensor softmaxOver(Tensor scores, Tensor mask) {
  return emit("Softmax", {mask ? scores + (1.0 - convert(mask, scores.element())) * kHiddenScore : scores});
}

static Weights listProjections(Config config, ArrayRef<StringRef> parts) {
  Weights weights;
  for (StringRef part : parts)
    for (const Weight &weight : listKernels(config, {"kernel"}))
      weights.push_back({(part + "/" + weight.name).str(), /*isTrainable=*/true, (part + "_dense").str()});
  return weights;
}

static Weights listHeadWeights(Config config) {
  if (config["use_gate"].flag())
    return listProjections(config, {"query", "key", "gate", "value", "output"});
  return listProjections(config, {"query", "key", "value", "output"});
}

/// From batch, steps and features to batch, heads, steps and the features of a head.
static Tensor projectHeads(Call &call, StringRef part, Tensor x) {
  Tensor kernel = call.weight((part + "/kernel").str());
  Tensor flat = project(convert(x, call.element), reshape(kernel, listSizes({getSize(kernel, 0), -1})));
  if (std::string bias = (part + "/bias").str(); call.hasWeight(bias))
    flat = flat + reshape(call.weight(bias), Integers{-1});
  Tensor steps =
      reduce("Prod", emit("StridedSlice", {emit("Shape", {x}), Integers{1}, Integers{-1}, Integers{1}}), 0);
  Tensor heads = reshape(flat, listSizes({getSize(x, 0), steps, getSize(kernel, 1), getSize(kernel, 2)}));
  return transpose(heads, Integers{0, 2, 1, 3});
}

/// Each head of the keys serves `count` neighbouring heads of the queries.
static Tensor repeatHeads(Tensor heads, int64_t count) {
  if (count == 1)
    return heads;
  Tensor copies = emit("Tile", {expand(heads, 2), Integers{1, 1, count, 1, 1}});
  return reshape(copies,
                 joinSizes({listSizes({getSize(heads, 0), getSize(heads, 1) * static_cast<double>(count)}),
                            getTrailingSizes(heads, 2)}));
}

/// Of the shape batch, queries and keys, or one that broadcasts to it. Null if nothing is masked.
static Tensor combineMasks(Call &call, const Masked &query, const Masked &value, const Masked &key) {
  auto choose = [&](StringRef name, Tensor own) {
    Tensor given = call.argument(name).value.tensor;
    return given ? given : own;
  };
  Tensor mask;
  if (Tensor own = choose("query_mask", query.mask))
    mask = expand(toBooleans(own), 2);
  for (Tensor own : {choose("value_mask", value.mask), choose("key_mask", key.mask)})
    if (own)
      mask = intersect(mask, expand(toBooleans(own), 1));
  if (call.argument("use_causal_mask").literal.flag())
    mask = intersect(mask, makeCausalMask(getSize(query.tensor, 1), getSize(value.tensor, 1)));
  if (Config width = call.config["sliding_window"]) {
    Tensor distances = expand(countTo(getSize(query.tensor, 1)), 1) - countTo(getSize(value.tensor, 1));
    mask = intersect(mask, emit("Less", {emit("Abs", {distances}), width.integer()}));
  }
  if (Tensor given = call.argument("attention_mask").value.tensor)
    mask = intersect(mask, toBooleans(given));
  return mask;
}

/// The axes between the batch and the features are taken as one.
static Tensors attend(Call &call, const Masked &query, const Masked &value, const Masked &key) {
  int64_t sharing = call.config["num_query_heads"].integer(1) /
                    std::max<int64_t>(call.config["num_key_value_heads"].integer(1), 1);
  double scale = 1 / std::sqrt(call.config["key_dim"].orElse(call.config["head_dim"]).number(1));
  Tensor scores = project(projectHeads(call, "query", query.tensor) * scale,
                          repeatHeads(projectHeads(call, "key", key.tensor), sharing), /*isTransposed=*/true);
  Tensor mask = combineMasks(call, query, value, key);
  mask = mask ? expand(mask, -3) : mask;
  Tensor weights = softmaxOver(scores, mask);
  // A row that is all masked gives zeros or a mean, by the way in which Keras computes it.
  bool isFused = call.config["dropout"].number() == 0 &&
                 call.config["attention_axes"].integers().size() <= 1 &&
                 !call.argument("return_attention_scores").literal.flag();
  if (mask && !isFused && call.network.isAtLeast(3, 10))
    weights = weights * convert(mask, call.element);
  Tensor heads = project(dropOut(call, weights, call.config["dropout"].number()),
                         repeatHeads(projectHeads(call, "value", value.tensor), sharing));

  if (call.hasWeight("gate/kernel"))
    heads = heads * emit("Sigmoid", {projectHeads(call, "gate", query.tensor)});

  Tensor kernel = call.weight("output/kernel");
  Tensor features = getSize(kernel, 0) * getSize(kernel, 1);
  Tensor leading = getLeadingSizes(query.tensor, -1);
  Tensor joined =
      reshape(transpose(heads, Integers{0, 2, 1, 3}), joinSizes({leading, listSizes({features})}));
  Tensor output = reshape(project(joined, reshape(kernel, listSizes({features, -1}))),
                          joinSizes({leading, getTrailingSizes(kernel, 2)}));
  output = call.hasWeight("output/bias") ? output + call.weight("output/bias") : output;
  call.outputMask = query.mask;
  return call.argument("return_attention_scores").literal.flag() ? Tensors{output, weights} : Tensors{output};
}

/// The axes that it does not attend over join the batch.
static Tensors attendOver(Call &call, const Integers &axes, int64_t rank, std::array<Masked, 3> inputs) {
  if (combineMasks(call, inputs[0], inputs[1], inputs[2]) ||
      call.argument("return_attention_scores").literal.flag())
    return {call.fail("masks and scores are not supported with attention over only some of the axes")};
  Integers order = llvm::to_vector(llvm::seq<int64_t>(0, rank - 1));
  llvm::erase_if(order, [&](int64_t axis) { return llvm::is_contained(axes, axis); });
  int64_t others = std::ssize(order);
  order.append(axes);
  order.push_back(rank - 1);
  Tensor leading = getLeadingSizes(transpose(inputs[0].tensor, order), -1);
  for (Masked &input : inputs) {
    Tensor x = transpose(input.tensor, order);
    input.tensor = reshape(x, joinSizes({expand(reduce("Prod", getLeadingSizes(x, others), 0), 0),
                                         getTrailingSizes(x, others)}));
  }
  Tensor output = attend(call, inputs[0], inputs[1], inputs[2]).front();
  output = reshape(output, joinSizes({leading, getTrailingSizes(output, rank - others)}));
  Tensor inverse = emit("InvertPermutation", {call.writer.addOperand(order, {})});
  return {transpose(output, joinSizes({inverse, emit("Range", {rank, emit("Rank", {output}), 1})}))};
}

/// Each format has it in another place.
static Config findQueryShape(const Call &call) {
  Config node = call.layer.description["inbound_nodes"][0];
  return call.config["query_shape"]
      .orElse(call.layer.description["build_config"]["shapes_dict"]["query_shape"])
      .orElse(node["args"][0].orElse(node["kwargs"]["query"])["config"]["shape"]);
}

static Tensors applyHeads(Call &call) {
  Masked query = call.argument("query", 0).value;
  Masked value = call.argument("value", 1).value;
  Masked key = call.argument("key", 2).value.tensor ? call.argument("key", 2).value : value;
  if (!query.tensor || !value.tensor)
    return {call.fail("it lacks its query or its value")};
  Integers axes = call.config["attention_axes"].integers();
  Config shape = findQueryShape(call);
  int64_t rank = shape.isList() ? std::ssize(shape.items()) : std::ssize(axes) + 2;
  for (int64_t &axis : axes)
    axis += axis < 0 ? rank : 0;
  if (axes.empty())
    return attend(call, query, value, key);
  Type ranked = graph::getShapeType(call.element.getContext(), Integers(rank, ShapedType::kDynamic));
  query.tensor = emit("EnsureShape", {query.tensor}, {{"shape", ranked}});
  return std::ssize(axes) + 2 >= rank ? attend(call, query, value, key)
                                      : attendOver(call, axes, rank, {query, value, key});
}

static Weights listScoreWeights(Config config) {
  Weights weights;
  if (config["use_scale"].flag())
    weights.push_back({"scale"});
  if (config["score_mode"].text() == "concat")
    weights.push_back({"concat_score_weight"});
  return weights;
}

static Tensor scorePairs(Call &call, Tensor query, Tensor key) {
  auto scale = [&](Tensor x) { return call.hasWeight("scale") ? x * call.weight("scale") : x; };
  if (call.layer.kind == "Attention" && !call.hasWeight("concat_score_weight"))
    return scale(project(query, key, /*isTransposed=*/true));
  Tensor sums = expand(query, -2) + expand(key, -3);
  if (call.layer.kind == "AdditiveAttention")
    return reduce("Sum", scale(emit("Tanh", {sums})), -1);
  return reduce("Sum", emit("Tanh", {scale(sums)}), -1) * call.weight("concat_score_weight");
}

static Tensors applyAttention(Call &call) {
  Tensor query = call.input(0);
  Tensor value = call.input(1);
  Tensor mask = call.mask(1) ? expand(toBooleans(call.mask(1)), -2) : Tensor();
  if (call.argument("use_causal_mask").literal.flag() || call.config["causal"].flag())
    mask = intersect(mask, makeCausalMask(getSize(query, -2), getSize(value, -2)));
  Tensor weights = softmaxOver(scorePairs(call, query, call.inputs.size() > 2 ? call.input(2) : value), mask);
  weights = dropOut(call, weights, call.config["dropout"].number());
  Tensor output = project(weights, value);
  if (call.mask())
    output = output * convert(expand(call.mask(), -1), call.element);
  return call.argument("return_attention_scores").literal.flag() ? Tensors{output, weights} : Tensors{output};
}

ArrayRef<LayerRecord> getAttentionLayers() {
  static const LayerRecord kRecords[] = {
      {"AdditiveAttention", applyAttention, Elementwise, listScoreWeights},
      {"Attention", applyAttention, Elementwise, listScoreWeights},
      {"GroupedQueryAttention", applyHeads, NoTraits, listHeadWeights},
      {"MultiHeadAttention", applyHeads, NoTraits, listHeadWeights},
  };
  return kRecords;
}

} // namespace sluice::keras
