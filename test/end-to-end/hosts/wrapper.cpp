// Uses the C++ wrapper on a model whose entry `main` adds a vector of two floats to the variable `total`, and
// whose entry `subtract` takes `subtrahend` from `minuend`.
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

static void callByName(const std::vector<float> &step) {
  sluice::Model model(model_api);
  const std::vector<float> tens = {10, 20};
  sluice::View small(step, {2});
  sluice::Outputs outputs = model.call("subtract", {{"minuend", {tens, {2}}}, {"subtrahend", small}});
  print(outputs["difference"]);
  model.call("subtract", {{"subtrahend:0", {step.data(), {2}}}, {"minuend", {tens, {2}}}}, outputs);
  print(outputs[0]);
  print(model.call("main", {{"x", outputs["difference"]}})["sum"]);
  print(model.call("main", std::vector<sluice::View>{small})[0]);

  printFailure([&] { model.call("subtract", {{tens, {2}}, {step, {2}}}); });
  printFailure([&] { model.call("subtract", {small, small}); });
  printFailure([&] { model.call("subtract", {{"minuend", small}, {"minuend", small}}); });
  printFailure([&] { model.call("subtract", {{"minuend", small}, {"other", small}}); });
  printFailure([&] { outputs["sum"]; });
}

int main(int argumentCount, char **) {
  const std::vector<float> step = {1, 2};
  if (argumentCount > 1) {
    callByName(step);
    return 0;
  }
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
