// What every comparison is compiled with. It includes nothing, so that it works for any target.
namespace kregmod {

// What a skeleton's entry returns: which entry template it is, and a function name that spells its class.
struct Identity {
  int home;
  const char* function;
};
using Entry = Identity (*)();

// GCC spells a class as seen from the function, so this one is in neither version's namespace.
template <class T>
constexpr const char* Spelling() {
  return __PRETTY_FUNCTION__;
}

// Each version has a namespace of its own, and these have names of one length. A class that is spelled without
// that namespace is local to a function, and equals nothing.
constexpr bool SameClass(const char* base, const char* now) {
  return (__builtin_strncmp(base, "= void", 6) == 0 && __builtin_strcmp(base, now) == 0) ||
         (__builtin_strncmp(base, "= kregmod_old::", 15) == 0 && __builtin_strncmp(now, "= kregmod_new::", 15) == 0 &&
          __builtin_strcmp(base + 15, now + 15) == 0);
}

constexpr bool Same(Identity base, Identity now) {
  return base.home == now.home && SameClass(__builtin_strchr(base.function, '='), __builtin_strchr(now.function, '='));
}

// Under GCC's sanitizers, a function's address cannot be compared with null in a constant expression.
#define KREGMOD_IS_NULL(entry) (__builtin_constant_p((entry) == nullptr) && (entry) == nullptr)

constexpr bool Same(Entry base, Entry now) {
  return KREGMOD_IS_NULL(base) ? KREGMOD_IS_NULL(now) : !KREGMOD_IS_NULL(now) && Same(base(), now());
}

struct View {
  const Entry* entries;
  int size;  // with the padding up to the bound
};

template <int size>
constexpr View ViewOf(const Entry (&table)[size]) {
  return {table, size};
}

constexpr int kSame = -1;

constexpr int FirstDifference(View base, View now) {
  int index = 0;
  while (index < base.size && index < now.size && Same(base.entries[index], now.entries[index])) ++index;
  return index == base.size && index == now.size ? kSame : index;
}

// A table may be local to a function. So the base's function hands its table to the current one, which compares.
struct Step;
using Site = int (*)(int, Step);
struct Step {
  Site now;
  bool has_base;
  View base;
  constexpr int operator()(int probe, View seen) const {
    return has_base ? FirstDifference(base, seen) : now(probe, Step{now, true, seen});
  }
};

constexpr int Absent(int probe, Step step) { return step(probe, View{nullptr, 0}); }
constexpr int Compare(int probe, Site base, Site now) { return base(probe, Step{now, false, View{nullptr, 0}}); }

}  // namespace kregmod

// The assertion: only "no difference" is a complete type, and the error for any other shows both numbers.
template <int probe, int position>
struct kregmod_differs;
template <int probe>
struct kregmod_differs<probe, kregmod::kSame> {};
