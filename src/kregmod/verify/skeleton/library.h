// Stands in for the standard library where the compiler has none for its target, as clang has none for MSVC's.
namespace std {

using size_t = decltype(sizeof 0);
using nullptr_t = decltype(nullptr);

template <class T, size_t N>
constexpr size_t size(const T (&)[N]) { return N; }
template <class T, size_t N>
constexpr const T* begin(const T (&items)[N]) { return items; }
template <class T, size_t N>
constexpr const T* end(const T (&items)[N]) { return items + N; }

template <class T, size_t N>
struct array {
  T items[N];
  constexpr size_t size() const { return N; }
  constexpr bool empty() const { return false; }
  constexpr const T* begin() const { return items; }
  constexpr const T* end() const { return items + N; }
  constexpr const T& operator[](size_t index) const { return items[index]; }
};
template <class T, class... Others>
array(T, Others...) -> array<T, 1 + sizeof...(Others)>;

struct string_view {
  const char* text;
  constexpr string_view(const char* given = "") : text(given) {}
  constexpr size_t size() const { return __builtin_strlen(text); }
  constexpr bool empty() const { return *text == 0; }
  constexpr const char* data() const { return text; }
};
constexpr bool operator==(string_view a, string_view b) { return __builtin_strcmp(a.text, b.text) == 0; }
constexpr bool operator!=(string_view a, string_view b) { return __builtin_strcmp(a.text, b.text) != 0; }
constexpr bool operator<(string_view a, string_view b) { return __builtin_strcmp(a.text, b.text) < 0; }
constexpr bool operator<=(string_view a, string_view b) { return __builtin_strcmp(a.text, b.text) <= 0; }
constexpr bool operator>(string_view a, string_view b) { return __builtin_strcmp(a.text, b.text) > 0; }
constexpr bool operator>=(string_view a, string_view b) { return __builtin_strcmp(a.text, b.text) >= 0; }

}  // namespace std
