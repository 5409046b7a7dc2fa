// Discrete Fourier transforms of any length, in O(n log n) and in float64. Short signals go side by side in
// the lanes of vectors. The method depends only on the length, so a row's bits do not depend on its batch.
#include "runtime/ops/Parallel.h"
#include "runtime/ops/numeric/FourierPasses.h"

#include <bit>

using namespace sluice::runtime;

/// The lanes and their spare then take 2 MB for each thread.
static constexpr int64_t kLongestInLanes = 8192;

/// A length with a large prime factor becomes a longer convolution, as Bluestein showed.
static int64_t getPassLength(int64_t length) {
  return hasOnlySmallFactors(length) ? length : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
}

static void forEachIndex(int64_t begin, int64_t end, const auto &body) {
  withVectors([&](auto) SLUICE_INLINE {
    for (int64_t index = begin; index < end; ++index)
      body(index);
  });
}

static Complex getFirstSignal(Complex z) { return z; }
static Complex getFirstSignal(const ComplexLanes &z) { return {z.real[0], z.imaginary[0]}; }

namespace {

/// The forward transform of complex numbers.
template <typename Passes>
class ComplexTransform {
public:
  using Number = Passes::Number;

  ComplexTransform(Call &call, int64_t length)
      : length(length), passLength(getPassLength(length)), passes(call, passLength),
        chirp(call.context, convolves() ? length : 0), filter(call.context, convolves() ? passLength : 0) {
    isReady = passes && chirp && filter && (!convolves() || prepareConvolution(call.context));
  }

  explicit operator bool() const { return isReady; }

  /// Both arrays have room for `passLength` numbers.
  bool run(Number *&data, Number *&spare) const {
    if (!convolves())
      return passes.run(data, spare);
    forEachIndex(0, passLength, [&](int64_t index) SLUICE_INLINE {
      data[index] = index < length ? data[index] * chirp[index] : Number();
    });
    if (!passes.run(data, spare))
      return false;
    // The inverse is the transform between two conjugations.
    forEachIndex(0, passLength,
                 [&](int64_t index) SLUICE_INLINE { data[index] = conjugate(data[index] * filter[index]); });
    if (!passes.run(data, spare))
      return false;
    forEachIndex(0, length,
                 [&](int64_t index) SLUICE_INLINE { data[index] = conjugate(data[index]) * chirp[index]; });
    return true;
  }

  const int64_t length;
  const int64_t passLength;
  const Passes passes;

private:
  bool convolves() const { return passLength != length; }

  bool prepareConvolution(sluice_context &context) {
    Roots roots(context, 2 * length);
    Temporary<Number> work(context, 2 * passLength);
    if (!roots || !work)
      return false;
    Number *taps = work.data();
    Number *spare = taps + passLength;
    std::fill_n(taps, passLength, Number());
    int64_t square = 0;
    for (int64_t index = 0; index < length; ++index) {
      chirp[index] = roots[square];
      square = (square + 2 * index + 1) % (2 * length);
      Complex tap = conjugate(chirp[index]) / static_cast<double>(passLength);
      taps[index].real = tap.real;
      taps[index].imaginary = tap.imaginary;
      taps[(passLength - index) % passLength] = taps[index];
    }
    if (!passes.run(taps, spare))
      return false;
    for (int64_t index = 0; index < passLength; ++index)
      filter[index] = getFirstSignal(taps[index]);
    return true;
  }

  Temporary<Complex> chirp;
  Temporary<Complex> filter;
  bool isReady = false;
};

/// What an op asks for.
struct Request {
  /// A real signal of even length is taken as a complex one of half the length.
  bool isPaired() const { return isReal && length % 2 == 0; }
  int64_t getComplexLength() const { return isPaired() ? length / 2 : length; }

  /// Of the signal.
  int64_t length;
  bool isReal;
  bool isInverse;
};

/// Takes a row, as its real numbers lie in memory, to that of the result.
template <typename Passes>
class RowTransform {
public:
  using Number = Passes::Number;

  RowTransform(Call &call, Request request)
      : complex(call, request.getComplexLength()), request(request),
        roots(call.context, request.isPaired() ? request.length : 1) {}

  explicit operator bool() const { return complex && roots; }

  /// The numbers in each array. Half a spectrum has one more than the paired signal.
  int64_t getRoom() const { return complex.passLength + 1; }

  bool run(Number *&data, Number *&spare) const {
    return request.isInverse ? runInverse(data, spare) : runForward(data, spare);
  }

  const ComplexTransform<Passes> complex;

private:
  using Part = decltype(Number::real);

  bool runForward(Number *&data, Number *&spare) const {
    if (request.isReal && !request.isPaired()) {
      for (int64_t index = 0; index < complex.length; ++index)
        spare[index] = {reinterpret_cast<Part *>(data)[index], Part()};
      std::swap(data, spare);
    }
    if (!complex.run(data, spare))
      return false;
    if (request.isPaired()) {
      data[complex.length] = data[0];
      separatePairs(data);
    }
    if (request.isReal)
      dropImpossibleParts(data);
    return true;
  }

  /// The inverse is the transform between two conjugations.
  bool runInverse(Number *&data, Number *&spare) const {
    int64_t given = request.isReal ? request.length / 2 + 1 : request.length;
    forEachIndex(0, given, [&](int64_t index) SLUICE_INLINE { data[index] = conjugate(data[index]); });
    if (request.isReal)
      dropImpossibleParts(data);
    if (request.isPaired())
      separatePairs(data);
    for (int64_t index = given; index < complex.length; ++index)
      data[index] = conjugate(data[complex.length - index]);
    if (!complex.run(data, spare))
      return false;
    double scale = 1 / static_cast<double>(complex.length);
    forEachIndex(0, complex.length,
                 [&](int64_t index) SLUICE_INLINE { data[index] = conjugate(data[index]) * scale; });
    if (request.isReal && !request.isPaired()) {
      for (int64_t index = 0; index < complex.length; ++index)
        reinterpret_cast<Part *>(spare)[index] = data[index].real;
      std::swap(data, spare);
    }
    return true;
  }

  /// A real signal's spectrum is real at the lowest frequency, and at the highest if its length is even.
  void dropImpossibleParts(Number *spectrum) const {
    spectrum[0].imaginary = Part();
    if (request.isPaired())
      spectrum[complex.length].imaginary = Part();
  }

  /// From the spectrum of the pairs to that of the real signal, by those of its even and its odd elements.
  /// Between conjugations it undoes itself.
  void separatePairs(Number *spectrum) const {
    int64_t half = complex.length;
    forEachIndex(0, half / 2 + 1, [&](int64_t index) SLUICE_INLINE {
      Number mirrored = conjugate(spectrum[half - index]);
      Number even = (spectrum[index] + mirrored) * 0.5;
      Number odd = (spectrum[index] - mirrored) * (overI(roots[index]) * 0.5);
      spectrum[index] = even + odd;
      spectrum[half - index] = conjugate(even - odd);
    });
  }

  Request request;
  Roots roots;
};

} // namespace

static bool isComplex(const sluice_view &view) {
  return view.dtype == SLUICE_COMPLEX64 || view.dtype == SLUICE_COMPLEX128;
}

template <typename Real>
static RealRows<Real> getRows(const sluice_view &view, int64_t first, int64_t count) {
  int64_t length = getShape(view).back() * (isComplex(view) ? 2 : 1);
  return {static_cast<Real *>(view.data) + first * length, count, length};
}

/// `memory` has twice the transform's room.
template <typename Passes>
static bool transformRows(const Call &call, const RowTransform<Passes> &transform, int64_t first,
                          int64_t count, typename Passes::Number *memory) {
  const sluice_view &input = call.getInput(0);
  bool isDouble = input.dtype == SLUICE_FLOAT64 || input.dtype == SLUICE_COMPLEX128;
  auto *spare = memory + transform.getRoom();
  if (isDouble)
    readRows(getRows<const double>(input, first, count), memory);
  else
    readRows(getRows<const float>(input, first, count), memory);
  if (!transform.run(memory, spare))
    return false;
  if (isDouble)
    writeRows(memory, getRows<double>(call.getOutput(0), first, count));
  else
    writeRows(memory, getRows<float>(call.getOutput(0), first, count));
  return true;
}

static bool transformInLanes(Call &call, Request request, int64_t rows) {
  RowTransform<ShortPasses> transform(call, request);
  Units groups = {(rows + kSignalLanes - 1) / kSignalLanes, transform.complex.passes.estimateCycles()};
  auto transformGroup = [&](int64_t group, void *scratch) {
    int64_t first = group * kSignalLanes;
    transformRows(call, transform, first, std::min(rows - first, kSignalLanes),
                  static_cast<ComplexLanes *>(scratch));
  };
  return transform &&
         forEachUnit(call, groups, 2 * transform.getRoom() * int64_t{sizeof(ComplexLanes)}, transformGroup);
}

static bool transformOneByOne(Call &call, Request request, int64_t rows) {
  RowTransform<LongPasses> transform(call, request);
  Temporary<Complex> memory(call.context, 2 * transform.getRoom());
  bool isOk = transform && memory;
  for (int64_t row = 0; isOk && row < rows; ++row)
    isOk = transformRows(call, transform, row, 1, memory.data());
  return isOk;
}

static bool transformLastAxis(Call &call, const sluice_view &signals, bool isInverse) {
  int64_t elements = countElements(signals.shape, signals.rank);
  if (elements == 0)
    return true;
  Request request = {getShape(signals).back(), !isComplex(signals), isInverse};
  int64_t rows = elements / request.length;
  return getPassLength(request.getComplexLength()) <= kLongestInLanes
             ? transformInLanes(call, request, rows)
             : transformOneByOne(call, request, rows);
}

/// Transforms the last axis, and keeps the precision. For n real numbers it gives the first n / 2 + 1.
SLUICE_OP(fourier_transform) { return transformLastAxis(call, call.getInput(0), /*isInverse=*/false); }

/// Undoes `fourier_transform`. The output may be real.
SLUICE_OP(inverse_fourier_transform) {
  return transformLastAxis(call, call.getOutput(0), /*isInverse=*/true);
}
