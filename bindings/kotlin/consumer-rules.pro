# JNA finds its own classes from native code, and UniFFI's functions, structures and callbacks by reflection.
-keep class com.sun.jna.** { *; }
-keep class dev.agentlib.ffi.** { *; }
-keepattributes RuntimeVisibleAnnotations

# JNA's desktop parts.
-dontwarn java.awt.**
