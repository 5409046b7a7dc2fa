#include "compiler/frontend/keras/Formula.h"

#include "llvm/ADT/StringExtras.h"

#include "llvm/Support/SaveAndRestore.h"

#include <charconv>

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static constexpr int kDeepestFormula = 100;

namespace {
/// The operators bind as Python's do.
struct FormulaParser {
  Tensor parseSum();
  Tensor parseProduct();
  Tensor parseSigned();
  Tensor parseAtom();
  Tensor parseFunction(StringRef name);

  bool accept(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }
  void expect(StringRef token) {
    if (!accept(token))
      fail("'" + token + "'");
  }
  Tensor fail(const Twine &expected) {
    return call.fail("its formula needs " + expected +
                     (rest.empty() ? " at its end" : " at '" + rest.str() + "'"));
  }

  Call &call;
  StringRef rest;
  int depth = 0;
};
} // namespace

Tensor FormulaParser::parseSum() {
  for (Tensor sum = parseProduct();;) {
    if (accept("+"))
      sum = sum + parseProduct();
    else if (accept("-"))
      sum = sum - parseProduct();
    else
      return sum;
  }
}

Tensor FormulaParser::parseProduct() {
  for (Tensor product = parseSigned();;) {
    if (accept("*"))
      product = product * parseSigned();
    else if (accept("/"))
      product = product / parseSigned();
    else
      return product;
  }
}

Tensor FormulaParser::parseSigned() {
  llvm::SaveAndRestore nesting(depth, depth + 1);
  if (depth > kDeepestFormula)
    return fail("less nesting");
  if (accept("-"))
    return emit("Neg", {parseSigned()});
  Tensor base = parseAtom();
  return accept("**") ? emit("Pow", {base, parseSigned()}) : base;
}

Tensor FormulaParser::parseFunction(StringRef name) {
  expect("(");
  Tensor first = parseSum();
  Tensor result = applyActivation(name, first, call.network);
  std::string op = llvm::convertToCamelFromSnakeCase(name, /*capitalizeFirst=*/true);
  if (name == "minimum" || name == "maximum") {
    expect(",");
    result = emit(op, {first, parseSum()});
  } else if (llvm::is_contained({"abs", "cos", "exp", "floor", "log", "sin", "sqrt", "square"}, name)) {
    result = emit(op, {first});
  }
  expect(")");
  return result ? result : call.fail("its formula has the unknown function '" + name + "'");
}

Tensor FormulaParser::parseAtom() {
  if (accept("(")) {
    Tensor inner = parseSum();
    expect(")");
    return inner;
  }
  double number = 0;
  if (auto [end, error] = std::from_chars(rest.begin(), rest.end(), number); error == std::errc()) {
    rest = rest.drop_front(end - rest.begin());
    return call.writer.addScalar(call.element, number);
  }
  StringRef name = rest.take_while([](char letter) { return llvm::isAlnum(letter) || letter == '_'; });
  rest = rest.drop_front(name.size());
  if (name != "x")
    return name.empty() ? fail("a number, x or a function") : parseFunction(name);
  size_t index = 0;
  if (accept("[")) {
    if (rest.consumeInteger(10, index))
      fail("the number of an input");
    expect("]");
  }
  return convert(call.input(index), call.element);
}

Tensor applyFormula(Call &call, StringRef key) {
  auto formula = call.network.formulas.find(key.str());
  if (formula == call.network.formulas.end())
    return {};
  call.network.usedFormulas.insert(key);
  FormulaParser parser{call, formula->second};
  Tensor result = parser.parseSum();
  return parser.rest.trim().empty() ? result : parser.fail("an operator");
}

} // namespace sluice::keras
