// The complex Schur form, and what follows from it. See Golub and Van Loan, "Matrix Computations", chapter 7,
// and Higham, "Functions of Matrices", chapters 6 and 11.
#include "runtime/ops/numeric/Matrix.h"

using namespace sluice::runtime;

using Square = Matrix<Complex>;

static constexpr double kEpsilon = 0x1p-52;

static Complex getPrincipalRoot(Complex z) {
  double larger = std::sqrt((getMagnitude(z) + std::abs(z.real)) / 2);
  double smaller = larger == 0 ? 0 : std::abs(z.imaginary) / (2 * larger);
  double sign = z.imaginary < 0 ? -1 : 1;
  return z.real >= 0 ? Complex(larger, sign * smaller) : Complex(smaller, sign * larger);
}

/// Replaces `a` by `G a adjoint(G)` and `basis` by `G basis`, where G turns the rows `row` and `row + 1` so
/// that (x, y) lies on the first axis. `a` has only zeros to the left of `firstColumn` in those rows, and
/// below `lastRow` in those columns.
static void turn(Square a, Square basis, int64_t row, Complex x, Complex y, int64_t firstColumn,
                 int64_t lastRow) {
  if (getMagnitude(y) == 0)
    return;
  double length = std::hypot(getMagnitude(x), getMagnitude(y));
  Complex c = x / length;
  Complex s = y / length;
  auto turnRows = [&](Square matrix) {
    for (int64_t column = 0; column < matrix.columns; ++column) {
      Complex upper = matrix[row][column];
      Complex lower = matrix[row + 1][column];
      matrix[row][column] = conjugate(c) * upper + conjugate(s) * lower;
      matrix[row + 1][column] = c * lower - s * upper;
    }
  };
  turnRows(a.fromColumn(firstColumn));
  turnRows(basis);
  for (int64_t index = 0; index <= lastRow; ++index) {
    Complex left = a[index][row];
    Complex right = a[index][row + 1];
    a[index][row] = c * left + s * right;
    a[index][row + 1] = conjugate(c) * right - conjugate(s) * left;
  }
}

/// Wilkinson's: the eigenvalue of the last two rows that is nearer to the corner.
static Complex chooseShift(Square a, int64_t last, int sweeps) {
  Complex corner = a[last][last];
  if (sweeps % 10 == 9) // This breaks a cycle.
    return corner + Complex(0.75, 0.25) * getMagnitude(a[last][last - 1]);
  double scale = getMagnitude(a[last][last - 1]) + getMagnitude(a[last - 1][last]) + getMagnitude(corner) +
                 getMagnitude(a[last - 1][last - 1]);
  Complex half = (a[last - 1][last - 1] - corner) / (2 * scale);
  Complex root = getPrincipalRoot(half * half + a[last][last - 1] / scale * (a[last - 1][last] / scale));
  return corner + (getMagnitude(half - root) < getMagnitude(half + root) ? half - root : half + root) * scale;
}

/// False if it does not converge, as with a NaN.
static bool reduceToTriangle(Square a, Square basis) {
  constexpr int kMostSweeps = 100;
  int64_t last = a.rows - 1;
  for (int64_t column = 0; column + 2 < a.rows; ++column) {
    for (int64_t row = last - 1; row > column; --row) {
      turn(a, basis, row, a[row][column], a[row + 1][column], column, last);
      a[row + 1][column] = 0;
    }
  }
  auto splitsAbove = [&](int64_t row) {
    return getMagnitude(a[row][row - 1]) <=
           kEpsilon * (getMagnitude(a[row][row]) + getMagnitude(a[row - 1][row - 1]));
  };
  for (int sweeps = 0; last > 0; ++sweeps) {
    int64_t first = last;
    while (first > 0 && !splitsAbove(first))
      --first;
    if (first > 0)
      a[first][first - 1] = 0;
    if (first == last) {
      --last;
      sweeps = -1;
      continue;
    }
    if (sweeps == kMostSweeps)
      return false;
    Complex shift = chooseShift(a, last, sweeps);
    turn(a, basis, first, a[first][first] - shift, a[first + 1][first], first, std::min(first + 2, last));
    for (int64_t row = first + 1; row < last; ++row) {
      turn(a, basis, row, a[row][row - 1], a[row + 1][row - 1], row - 1, std::min(row + 2, last));
      a[row + 1][row - 1] = 0;
    }
  }
  return true;
}

/// As `forEachMatrix`, for ops that take only complex numbers.
static bool forEachSquare(Call &call, const auto &visit) {
  return forEachMatrix(call, [&]<typename Number>(Matrix<Number> matrix, int64_t index) {
    if constexpr (std::is_same_v<Number, Complex>)
      visit(matrix, index);
  });
}

/// Gives the upper triangles, and the adjoints of the unitary factors.
SLUICE_OP(schur) {
  return forEachSquare(call, [&](Square a, int64_t index) {
    Square basis = Square::get(call.getOutput(1), index);
    basis.setToIdentity();
    if (!reduceToTriangle(a, basis))
      std::fill_n(a.data, a.rows * a.columns, Complex(NAN, NAN));
  });
}

/// Gives a copy, a row of the values by ascending magnitude, and a row of length 1 for each one's vector.
SLUICE_OP(triangular_eigenvectors) {
  return forEachSquare(call, [&](Square a, int64_t index) {
    int64_t size = a.rows;
    double norm = std::sqrt(getReal(dot(a.data, a.data, size * size)));
    auto getKey = [&](int64_t k) {
      double magnitude = getMagnitude(a[k][k]);
      return std::pair(std::isnan(magnitude) ? INFINITY : magnitude, k);
    };
    for (int64_t k = 0; k < size; ++k) {
      int64_t place = 0;
      for (int64_t other = 0; other < size; ++other)
        place += getKey(other) < getKey(k) ? 1 : 0;
      Square::get(call.getOutput(1), index)[0][place] = a[k][k];
      Complex *vector = Square::get(call.getOutput(2), index)[place];
      std::fill_n(vector, size, Complex());
      vector[k] = 1;
      for (int64_t row = k - 1; row >= 0; --row) {
        Complex sum = 0;
        for (int64_t column = row + 1; column <= k; ++column)
          sum = sum + a[row][column] * vector[column];
        // Equal eigenvalues count as a rounding error apart.
        Complex gap = a[k][k] - a[row][row];
        vector[row] = sum / (getMagnitude(gap) == 0 ? Complex(std::max(kEpsilon * norm, 1e-300)) : gap);
        double length = std::hypot(1, getMagnitude(vector[row]));
        for (int64_t column = row; column <= k; ++column)
          vector[column] = vector[column] / length;
      }
    }
  });
}

static void takeRoot(Square a) {
  for (int64_t column = 0; column < a.columns; ++column) {
    a[column][column] = getPrincipalRoot(a[column][column]);
    for (int64_t row = column - 1; row >= 0; --row) {
      Complex rest = a[row][column];
      for (int64_t k = row + 1; k < column; ++k)
        rest = rest - a[row][k] * a[k][column];
      a[row][column] = getMagnitude(rest) == 0 ? rest : rest / (a[row][row] + a[column][column]);
    }
  }
}

SLUICE_OP(triangular_root) {
  return forEachSquare(call, [](Square a, int64_t) { takeRoot(a); });
}

static double getDistanceFromIdentity(Square a) {
  double sum = 0;
  for (int64_t row = 0; row < a.rows; ++row)
    for (int64_t column = row; column < a.columns; ++column)
      sum += getSquaredMagnitude(a[row][column] - Complex(row == column ? 1 : 0));
  return std::sqrt(sum);
}

/// Gives two matrices to work in, and the logarithms. Roots bring a matrix so near to the identity that the
/// power series is short.
SLUICE_OP(triangular_logarithm) {
  constexpr int kMostRoots = 100;
  constexpr int kTerms = 16;
  return forEachSquare(call, [&](Square a, int64_t index) {
    int roots = 0;
    for (; roots < kMostRoots && getDistanceFromIdentity(a) > 0.1; ++roots)
      takeRoot(a);
    for (int64_t row = 0; row < a.rows; ++row)
      a[row][row] = a[row][row] - Complex(1);
    Square power = Square::get(call.getOutput(1), index);
    Square sum = Square::get(call.getOutput(2), index);
    power.setToIdentity();
    std::fill_n(sum.data, a.rows * a.columns, Complex(roots == kMostRoots ? NAN : 0));
    for (int term = 1; term <= kTerms; ++term) {
      double weight = std::ldexp(term % 2 == 1 ? 1 : -1, roots) / term;
      for (int64_t row = 0; row < a.rows; ++row) {
        // From the right, so that each element is replaced after its last use.
        for (int64_t column = a.columns - 1; column >= row; --column) {
          Complex product = 0;
          for (int64_t k = row; k <= column; ++k)
            product = product + power[row][k] * a[k][column];
          power[row][column] = product;
          sum[row][column] = sum[row][column] + product * weight;
        }
      }
    }
  });
}
