/* The machine's clock, for waiting and for time limits. No result may depend on it. */
#pragma once

/* Since some fixed moment. It never goes back. */
double clock_now_s(void);
/* For less than a second. A signal may end it early. */
void clock_nap(double seconds);
