/* Leaves a file behind if any of its code runs. */
#include <stdio.h>

__attribute__((constructor)) static void mark(void) { fclose(fopen("it-ran", "w")); }

void *fi_prov_ini(void) { return NULL; }

int main(void) { return 0; }
