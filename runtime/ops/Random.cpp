// Random values from TensorFlow's streams. Each op first takes the key, a u64, and the counter, two u64. A
// replica then gives the number of values to skip, to draw only its share.
#include "runtime/base/Half.h"
#include "runtime/core/Instance.h"
#include "runtime/ops/Draws.h"

#include <cmath>
#include <numeric>

using namespace sluice::runtime;

static constexpr int64_t kGroupsWorthAThread = 1024;

/// Fills output 0 in groups of `GroupSize`. Each has its own place in the stream, so threads can share them.
template <typename T, int64_t GroupSize, typename Draw>
static bool fillGroups(Call &call, uint64_t blocksPerGroup, Draw draw) {
  int64_t skipped = call.getInputCount() > 2 ? call.integer(2) : 0;
  struct Arguments {
    Philox stream;
    uint64_t blocksPerGroup;
    /// The values of the first group that come before the output.
    int64_t lead;
    std::span<T> values;
    Draw draw;
  } arguments{getStream(call).skip(skipped / GroupSize * blocksPerGroup), blocksPerGroup, skipped % GroupSize,
              call.output<T>(0), draw};
  auto kernel = [](const void *packed, int64_t begin, int64_t end, void *) {
    const auto &[first, step, lead, values, drawGroup] = *static_cast<const Arguments *>(packed);
    for (int64_t index = begin; index < end; ++index) {
      Philox stream = first.skip(index * step);
      std::array<T, GroupSize> group;
      drawGroup(stream, group);
      int64_t start = index * GroupSize - lead;
      for (int64_t place = std::max<int64_t>(start, 0);
           place < std::min(start + GroupSize, std::ssize(values)); ++place)
        values[place] = group[place - start];
    }
  };
  int64_t groups = (arguments.lead + std::ssize(arguments.values) + GroupSize - 1) / GroupSize;
  return call.context.launch(kernel, &arguments, groups, kGroupsWorthAThread, 0);
}

/// Each value takes the same number of words, and a group is one block.
template <typename T, typename Draw>
static bool fillEach(Call &call, Draw draw) {
  return fillGroups<T, sizeof(T) == 8 ? 2 : 4>(call, 1, [draw](Philox &stream, auto &group) {
    for (T &value : group)
      value = draw(stream);
  });
}

/// Takes nothing, and gives an i64.
SLUICE_OP(instance_seed) {
  call.output<int64_t>(0).front() = call.context.instance.seed.value;
  return true;
}

/// Gives u32 or u64.
SLUICE_OP(random_bits) {
  if (call.getOutput(0).dtype == SLUICE_UINT32)
    return fillEach<uint32_t>(call, [](Philox &stream) { return stream.nextWord(); });
  return fillEach<uint64_t>(call, [](Philox &stream) {
    uint64_t low = stream.nextWord();
    return uint64_t{stream.nextWord()} << 32 | low;
  });
}

/// Gives floats of any type in [0, 1).
SLUICE_OP(random_uniform) {
  switch (call.getOutput(0).dtype) {
  case SLUICE_FLOAT16:
    return fillEach<uint16_t>(call, [](Philox &stream) {
      return floatToHalf(static_cast<float>(stream.nextWord() & 0x3ff) * 0x1p-10F);
    });
  case SLUICE_BFLOAT16:
    return fillEach<uint16_t>(call, [](Philox &stream) {
      return floatToBFloat16(static_cast<float>(stream.nextWord() & 0x7f) * 0x1p-7F);
    });
  case SLUICE_FLOAT32:
    return fillEach<float>(call, [](Philox &stream) { return drawUniform<float>(stream); });
  default:
    return fillEach<double>(call, [](Philox &stream) { return drawUniform<double>(stream); });
  }
}

/// Keeps the normals whose magnitude is below `bound`.
template <typename T>
static bool fillNormals(Call &call, uint64_t blocksPerGroup, T bound) {
  return fillGroups<T, 16 / sizeof(T)>(call, blocksPerGroup, [bound](Philox &stream, auto &group) {
    for (size_t filled = 0; filled < group.size();)
      for (T value : drawNormals<T>(stream))
        if (filled < group.size() && std::abs(value) < bound)
          group[filled++] = value;
  });
}

/// Gives f32 or f64.
SLUICE_OP(random_normal) {
  return call.getOutput(0).dtype == SLUICE_FLOAT32 ? fillNormals<float>(call, 1, INFINITY)
                                                   : fillNormals<double>(call, 1, INFINITY);
}

/// Gives f32 or f64. Each value has 256 words set aside for its rejections.
SLUICE_OP(truncated_normal) {
  return call.getOutput(0).dtype == SLUICE_FLOAT32 ? fillNormals<float>(call, 256, 2)
                                                   : fillNormals<double>(call, 128, 2);
}

/// Gives the numbers from 0 to its length, shuffled.
SLUICE_OP(permutation) {
  Philox stream = getStream(call);
  std::span<int64_t> order = call.output<int64_t>(0);
  std::iota(order.begin(), order.end(), 0);
  for (size_t index = 0; index + 1 < order.size(); ++index)
    std::swap(order[index], order[index + stream.nextWord() % (order.size() - index)]);
  return true;
}

/// Takes the f64 running sums of the classes' weights, [rows, classes]. Gives classes, [rows, samples].
SLUICE_OP(multinomial) {
  Philox stream = getStream(call);
  int64_t classes = call.getInput(2).shape[1];
  int64_t samples = call.getOutput(0).shape[1];
  std::span<int64_t> chosen = call.output<int64_t>(0);
  for (int64_t index = 0; index < std::ssize(chosen); ++index) {
    std::span<const double> sums = call.input<double>(2).subspan(index / samples * classes, classes);
    chosen[index] = std::ranges::upper_bound(sums, drawUniform<double>(stream) * sums.back()) - sums.begin();
  }
  return true;
}
