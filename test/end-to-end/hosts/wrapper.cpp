// Uses the C++ wrapper on a model whose entry `main` adds a vector of two floats to the variable `total`.
#include "model.h"
#include "sluice.hpp"

#include <cstdio>

static_assert(sluice::getDType<int8_t>() == SLUICE_INT8 && sluice::getDType<uint16_t>() == SLUICE_UINT16 &&
              sluice::getDType<int>() == SLUICE_INT32 && sluice::getDType<long long>() == SLUICE_INT64 &&
              sluice::getDType<std::complex<double>>() == SLUICE_COMPLEX128);

static void print(const sluice::View &pair) {
  std::printf("%g %g\n", pair.data<float>()[0], pair.data<float>()[1]);
}

template <typename Action>
static void printFailure(Action action) {
  try {
    action();
  } catch (const sluice::Error &error) {
    std::printf("%d %s\n", error.status, error.what());
  }
}

int main() {
  const std::vector<float> step = {1, 2};
  sluice::Tensor kept;
  {
    sluice::Model first(model_api);
    std::vector<sluice::Tensor> outputs = first.call("main", {{step, {2}}});
    const float *memory = outputs[0].data<float>();
    first.call("main", {{step, {2}}}, outputs);
    std::puts(memory == outputs[0].data<float>() ? "reused" : "allocated");
    print(first.call("main", {outputs[0]})[0]);

    sluice::Model model = std::move(first);
    model.save("run/model");
    model.reset();
    print(model.get("total"));
    model.set("total", {step, {2}});
    print(model.get("total"));
    model.restore("run");
    kept = model.get("total");

    printFailure([&] { model.call("other", {}); });
    printFailure([&] { model.call("main", {}); });
    printFailure([&] { model.call("main", {{step, {3}}}); });
    printFailure([&] { model.call("main", {{step, {1, 2}}}); });
    printFailure([&] { kept.data<double>(); });
  }
  print(kept);
}
