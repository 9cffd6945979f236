/* Checks every structure of the allocator against the others. */
#pragma once

/* On damage it prints the address and aborts. Other threads' slow paths wait meanwhile. */
void verify_all(void);
