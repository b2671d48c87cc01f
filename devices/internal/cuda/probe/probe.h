// Compile-time comparisons of a C function's type with what Go assumes of it.
#include <cstddef>
#include <type_traits>

template <typename T>
constexpr bool is_integer = std::is_integral_v<T> || std::is_enum_v<T>;

// Each of these stands for a Go type, and says which C types it may be passed as.
struct Word {
  template <typename T>
  static constexpr bool fits = is_integer<T> || std::is_pointer_v<T>;
};

template <size_t kBytes>
struct Integer {
  template <typename T>
  static constexpr bool fits = is_integer<T> && sizeof(T) == kBytes;
};

template <size_t kBytes>
struct Struct {
  template <typename T>
  static constexpr bool fits = std::is_class_v<T> && sizeof(T) == kBytes;
};

struct AnyPointer {
  template <typename T>
  static constexpr bool fits = std::is_pointer_v<T>;
};

template <size_t kBytes>
struct Pointer {
  template <typename T>
  static constexpr bool to() {
    if constexpr (std::is_void_v<T>)
      return true;
    else
      return sizeof(T) == kBytes;
  }
  template <typename T>
  static constexpr bool fits = std::is_pointer_v<T> && to<std::remove_pointer_t<T>>();
};

template <typename GoResult, typename... Go, typename Result, typename... C>
constexpr bool matches(Result (*)(C...)) {
  if constexpr (sizeof...(Go) != sizeof...(C))
    return false;
  else
    return GoResult::template fits<Result> && (Go::template fits<C> && ...);
}
