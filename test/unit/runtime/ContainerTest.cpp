// Queues, their runners and containers, with threads. `tools/check --full` runs these under ThreadSanitizer.
#include "runtime/core/Instance.h"
#include "runtime/core/SaveRestore.h"
#include "runtime/ops/Ops.h"

#include <filesystem>
#include <gtest/gtest.h>
#include <thread>

using namespace sluice::runtime;

// Two models written by hand, as the compiler would generate them. Each has a queue and the variable `total`.
namespace {

constexpr int64_t kCapacity = 3;
constexpr char kStrings[] = "\2\0\0\0\0\0\0\0:q\17\0\0\0\0\0\0\0_sluice/data/:q";
constexpr int64_t kName = 1;
constexpr int64_t kKey = 2 * 10 + 1;
constexpr sluice_tensor_info kTotal = {"total", nullptr, 0, SLUICE_INT64};

/// Each input is a vector of i64. An output is one i64, which is added to `*result`.
bool run(sluice_context *context, const char *op, std::vector<std::vector<int64_t>> inputs,
         int64_t *result = nullptr) {
  std::vector<int64_t> sizes(inputs.size());
  std::vector<sluice_view> views;
  for (size_t index = 0; index < inputs.size(); ++index) {
    sizes[index] = std::ssize(inputs[index]);
    views.push_back({inputs[index].data(), &sizes[index], 1, SLUICE_INT64});
  }
  int64_t size = 1;
  sluice_view output = {nullptr, &size, 1, SLUICE_INT64};
  sluice_call call = {context, views.data(), &output, op, std::ssize(views), result ? 1 : 0};
  bool isOk = findOp(op)(&call);
  if (isOk && result)
    *result += *static_cast<int64_t *>(output.data);
  return isOk;
}

void storeTotal(sluice_context *context, int64_t total) {
  if (void *buffer = sluice_rt_allocate(context, 8)) {
    *static_cast<int64_t *>(buffer) = total;
    sluice_rt_store(context, 0, buffer, nullptr);
  }
}

void initialize(sluice_context *context, const sluice_view *) {
  if (run(context, "queue_open", {{kName}, {kKey}, {0, kCapacity, 0, 0, 0, 0}, {SLUICE_INT64, 1, 1}}))
    storeTotal(context, 0);
}

void put(sluice_context *context, const sluice_view *) { run(context, "queue_enqueue", {{kName}, {0}, {2}}); }

void closeQueue(sluice_context *context, const sluice_view *) { run(context, "queue_close", {{kName}, {0}}); }

void take(sluice_context *context, const sluice_view *) {
  int64_t item = 0;
  if (!run(context, "queue_dequeue", {{kName}, {0}, {1}}, &item))
    return;
  if (auto *total = static_cast<int64_t *>(sluice_rt_load(context, 0, nullptr)))
    storeTotal(context, *total + item);
}

enum Entry : uint8_t { Put, Close, Take };
constexpr sluice_entry kEntries[] = {
    {{"put"}, put, 0, 0}, {{"close"}, closeQueue, 0, 0}, {{"take"}, take, 1, 1}};
constexpr sluice_entry kInitializers[] = {{{"first"}, initialize, 0, 1},
                                          {{"runner"}, put, 1, 0, nullptr, ":q"},
                                          {{"runner"}, put, 0, 0, nullptr, ":q"}};
constexpr sluice_variable kVariable = {.info = kTotal, .key = "total"};
constexpr sluice_model kFirst = {kEntries, kInitializers, &kVariable, nullptr, kStrings, "", 3, 1, 1, 0};
constexpr sluice_model kSecond = kFirst;
constexpr sluice_model kWithRunners = {kEntries, kInitializers, &kVariable, nullptr, kStrings, "", 3, 3, 1,
                                       0};

class ContainerTest : public testing::Test {
protected:
  ContainerTest() { EXPECT_EQ(sluice_container::create(nullptr, &options.container), SLUICE_OK); }
  ~ContainerTest() override {
    options.container->release();
    std::ranges::for_each(instances, sluice_instance::destroy);
  }

  sluice_instance &create(const sluice_model &model) {
    EXPECT_EQ(sluice_instance::create(model, &options, &instances.emplace_back()), SLUICE_OK)
        << getLastError();
    return *instances.back();
  }

  static sluice_status call(sluice_instance &instance, Entry entry) {
    return instance.call(entry, nullptr, nullptr);
  }

  static int64_t getTotal(sluice_instance &instance) {
    int64_t total = -1;
    sluice_tensor value = {.data = &total, .capacity = sizeof total};
    EXPECT_EQ(instance.refresh(), SLUICE_OK);
    EXPECT_EQ(getVariable(instance, "total", &value), SLUICE_OK);
    return total;
  }

  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  std::vector<sluice_instance *> instances;
};

} // namespace

TEST_F(ContainerTest, ProducersAndConsumersOfTwoModelsLoseNothing) {
  constexpr int kItems = 2000;
  sluice_instance *both[] = {&create(kFirst), &create(kSecond)};
  std::vector<std::thread> producers;
  std::vector<std::thread> consumers;
  for (sluice_instance *instance : {both[0], both[1], both[1]}) {
    producers.emplace_back([instance] {
      for (int item = 0; item < kItems; ++item)
        EXPECT_EQ(call(*instance, Put), SLUICE_OK);
    });
    consumers.emplace_back([instance] {
      while (call(*instance, Take) == SLUICE_OK)
        continue;
      EXPECT_STREQ(getLastError(),
                   "OUT_OF_RANGE: queue_dequeue: the queue 'q' is closed, and has 0 of the 1 items needed");
    });
  }
  std::ranges::for_each(producers, &std::thread::join);
  ASSERT_EQ(call(*both[0], Close), SLUICE_OK);
  std::ranges::for_each(consumers, &std::thread::join);
  EXPECT_EQ(getTotal(create(kFirst)), 2 * 3 * kItems);
  EXPECT_EQ(call(*both[1], Put), SLUICE_CANCELLED);

  options.container->reset();
  EXPECT_EQ(getTotal(*both[1]), 0);
  EXPECT_EQ(call(*both[1], Put), SLUICE_OK);
}

TEST_F(ContainerTest, AWaitEndsAtTheTimeout) {
  for (int64_t timeout : {5, SLUICE_NEVER_WAIT}) {
    options.timeout_ms = timeout;
    sluice_instance &instance = create(kFirst);
    ASSERT_EQ(instance.reset(), SLUICE_OK);
    EXPECT_EQ(call(instance, Take), SLUICE_DEADLINE_EXCEEDED);
    for (int64_t item = 0; item <= kCapacity; ++item)
      EXPECT_EQ(call(instance, Put), item < kCapacity ? SLUICE_OK : SLUICE_DEADLINE_EXCEEDED);
    EXPECT_EQ(call(instance, Take), SLUICE_OK);
  }
}

TEST_F(ContainerTest, RunnersPauseForSavesWhileAnotherThreadWaits) {
  constexpr int kItems = 500;
  std::string folder = testing::TempDir() + "/runners";
  options.timeout_ms = SLUICE_NEVER_WAIT;
  sluice_instance &instance = create(kWithRunners);
  std::thread consumer([&] {
    for (int item = 0; item < kItems; ++item)
      ASSERT_EQ(call(instance, Take), SLUICE_OK) << getLastError();
  });
  for (int save = 0; save < 10; ++save)
    EXPECT_EQ(saveInstance(instance, (folder + "/model").c_str()), SLUICE_OK);
  consumer.join();
  EXPECT_EQ(getTotal(instance), 2 * kItems);
  EXPECT_EQ(restoreInstance(instance, folder.c_str()), SLUICE_OK);
  EXPECT_EQ(call(instance, Take), SLUICE_OK);
  std::filesystem::remove_all(folder);
}

TEST_F(ContainerTest, VariablesMustAgree) {
  create(kFirst);
  sluice_variable other = kVariable;
  sluice_model model = kFirst;
  model.variables = &other;
  sluice_instance *refused = nullptr;
  other.info.dtype = SLUICE_FLOAT64;
  EXPECT_EQ(sluice_instance::create(model, &options, &refused), SLUICE_INVALID_ARGUMENT);
  EXPECT_STREQ(getLastError(),
               "INVALID_ARGUMENT: variable 'total' is float64[], but the container's is int64[]");
  other = kVariable;
  other.role = SLUICE_VARIABLE_FROZEN;
  EXPECT_EQ(sluice_instance::create(model, &options, &refused), SLUICE_FAILED_PRECONDITION);
}
