# The Kotlin package's bridge is compiled in and never opened.
-dontwarn com.sun.jna.**
