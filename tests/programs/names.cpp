// Dies in a function that is inlined into a method of a class template.
namespace mesh {

[[gnu::always_inline]] inline void store(int *cell) {
    *cell = 1;
}

template <typename Cell> struct Grid {
    Cell *volatile cells = nullptr;

    [[gnu::noinline]] void refine() {
        store(cells);
        cells = nullptr;
    }
};

}

int main() {
    mesh::Grid<int>().refine();
}
