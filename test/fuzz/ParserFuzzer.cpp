// Fuzzes the parser that $SLUICE_PARSER names.
#include "test/fuzz/Parsers.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

using sluice::fuzz::Parser;

static const Parser &chooseParser() {
  const char *name = std::getenv("SLUICE_PARSER");
  std::span<const Parser> parsers = sluice::fuzz::getParsers();
  auto chosen = std::ranges::find(parsers, name ? name : "", &Parser::name);
  if (chosen != parsers.end())
    return *chosen;
  std::fputs("SLUICE_PARSER must name a parser\n", stderr);
  std::exit(2);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const Parser &parser = chooseParser();
  parser.parse({reinterpret_cast<const char *>(data), size});
  return 0;
}
