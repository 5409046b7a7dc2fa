// The standard library's complex numbers call on the compiler's own runtime, which programs do not link.
#pragma once

#include <cmath>

namespace sluice::runtime {

struct Complex {
  Complex(double real = 0, double imaginary = 0) : real(real), imaginary(imaginary) {}

  double real;
  double imaginary;
};

inline Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
inline Complex operator-(Complex a) { return {-a.real, -a.imaginary}; }
inline Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
inline Complex operator*(Complex a, double b) { return {a.real * b, a.imaginary * b}; }
inline Complex operator/(Complex a, double b) { return {a.real / b, a.imaginary / b}; }
inline Complex operator*(Complex a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// Each also for doubles, so that one algorithm serves both.
inline Complex conjugate(Complex z) { return {z.real, -z.imaginary}; }
inline double conjugate(double x) { return x; }
inline double getReal(Complex z) { return z.real; }
inline double getReal(double x) { return x; }
inline double getMagnitude(Complex z) { return std::hypot(z.real, z.imaginary); }
inline double getMagnitude(double x) { return std::fabs(x); }
template <typename Number>
double getSquaredMagnitude(Number z) {
  return getReal(z * conjugate(z));
}

inline Complex operator/(Complex a, Complex b) {
  double magnitude = getMagnitude(b);
  return a * (conjugate(b) / magnitude) / magnitude;
}

} // namespace sluice::runtime
