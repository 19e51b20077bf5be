/* A plug-in, whose code only its table of operations leads to. */
static int count(unsigned long bits) { return __builtin_popcountl(bits); }

int (*operations[])(unsigned long) = {count};
