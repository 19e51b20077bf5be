/* A libfabric provider that kills whoever initialises it. */
void *fi_prov_ini(void) { __builtin_trap(); }
