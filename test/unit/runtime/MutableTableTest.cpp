#include "runtime/core/MutableTable.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

using namespace sluice::runtime;

namespace {
/// A table from i64 to strings, changed one entry at a time.
class MutableTableTest : public testing::Test {
protected:
  ~MutableTableTest() override { pool.release(table); }

  void insert(int64_t key, const std::string &value) {
    void *handle = packStrings(pool, 1, [&](int64_t) { return std::string_view(value); });
    sluice_view keys = {&key, nullptr, 0, SLUICE_INT64};
    sluice_view values = {handle, nullptr, 0, SLUICE_STRING};
    MutableTable *roomy = table->makeRoom(pool, {model, keys}, {model, values});
    copiedWords += roomy == table ? 0 : roomy->countWords();
    pool.release(std::exchange(table, roomy));
    table->insert({model, keys}, {model, values}, 0);
    pool.release(handle);
  }

  void remove(int64_t key) { table->remove({model, {&key, nullptr, 0, SLUICE_INT64}}, 0); }

  std::string find(int64_t key) const {
    int64_t entry = table->find({model, {&key, nullptr, 0, SLUICE_INT64}}, 0);
    return std::string(entry < 0 ? "missing" : table->getCell(entry, MutableTable::Value, 0));
  }

  Allocator allocator;
  BufferPool pool{allocator};
  sluice_model model = {};
  MutableTable *table = MutableTable::create(pool, {.types = {{SLUICE_INT64}, {SLUICE_STRING}}});
  int64_t copiedWords = 0;
};
} // namespace

TEST_F(MutableTableTest, AgreesWithAMapThroughRandomChanges) {
  std::map<int64_t, std::string> expected;
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  for (int change = 0; change < 5000; ++change) {
    auto key = static_cast<int64_t>(random() % 100);
    if (random() % 3 == 0) {
      expected.erase(key);
      remove(key);
    } else {
      insert(key, expected[key] = std::string(random() % 20, static_cast<char>('a' + change % 26)));
    }
    ASSERT_EQ(table->size(), std::ssize(expected));
    for (int64_t other = 0; other < 100; ++other)
      ASSERT_EQ(find(other), expected.contains(other) ? expected[other] : "missing");
  }
}

TEST_F(MutableTableTest, CopiesAConstantAmountForEachInsertion) {
  constexpr int64_t kCount = 20000;
  for (int64_t key = 0; key < kCount; ++key)
    insert(key, "value");
  EXPECT_LT(copiedWords, 50 * kCount);
}

TEST_F(MutableTableTest, ReclaimsTheStringsThatItHasReplaced) {
  for (int change = 0; change < 10000; ++change)
    insert(0, "value");
  EXPECT_LT(table->countWords(), 100);
}
