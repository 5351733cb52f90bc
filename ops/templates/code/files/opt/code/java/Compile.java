import com.sun.source.util.JavacTask;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import javax.lang.model.element.Element;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.util.ElementFilter;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/**
 * Compiles one file, whatever its classes and package are called, into the folder "classes". Writes
 * the name of the class to run into "main-class", which the launcher takes as an argument file.
 */
public final class Compile {
    private static final List<String> OPTIONS =
            List.of("-d", "classes", "-proc:none", "-Xlint:none", "-XDstringConcat=inline");

    private static final class Source extends SimpleJavaFileObject {
        private final Path path;

        Source(Path path) {
            super(path.toUri(), Kind.SOURCE);
            this.path = path;
        }

        @Override
        public String getName() {
            return path.toString();
        }

        @Override
        public boolean isNameCompatible(String simpleName, Kind kind) {
            return !simpleName.endsWith("-info");
        }

        @Override
        public CharSequence getCharContent(boolean ignoreEncodingErrors) throws IOException {
            return Files.readString(path);
        }
    }

    private static boolean isMain(ExecutableElement method) {
        return method.getSimpleName().contentEquals("main")
                && method.getModifiers().containsAll(List.of(Modifier.PUBLIC, Modifier.STATIC))
                && method.getParameters().size() == 1;
    }

    private static void findMains(Iterable<? extends Element> elements, List<TypeElement> found) {
        for (TypeElement type : ElementFilter.typesIn(elements)) {
            for (ExecutableElement method : ElementFilter.methodsIn(type.getEnclosedElements())) {
                if (isMain(method)) {
                    found.add(type);
                }
            }
            findMains(type.getEnclosedElements(), found);
        }
    }

    private static void exitOnErrors(DiagnosticCollector<JavaFileObject> diagnostics) {
        boolean failed = false;
        for (Diagnostic<?> diagnostic : diagnostics.getDiagnostics()) {
            if (diagnostic.getKind() == Diagnostic.Kind.ERROR) {
                System.err.println(diagnostic);
                failed = true;
            }
        }
        if (failed) {
            System.exit(1);
        }
    }

    public static void main(String[] arguments) throws IOException {
        var diagnostics = new DiagnosticCollector<JavaFileObject>();
        var sources = List.of(new Source(Path.of(arguments[0])));
        var task = (JavacTask) ToolProvider.getSystemJavaCompiler()
                .getTask(null, null, diagnostics, OPTIONS, null, sources);

        task.parse();
        exitOnErrors(diagnostics);
        var mains = new ArrayList<TypeElement>();
        findMains(task.analyze(), mains);
        exitOnErrors(diagnostics);
        if (mains.isEmpty()) {
            System.err.println("error: no class has a method public static void main(String[])");
            System.exit(1);
        }

        // A stable sort: the first public class wins, or else the first of all.
        mains.sort(Comparator.comparing(type -> !type.getModifiers().contains(Modifier.PUBLIC)));
        Files.writeString(Path.of("main-class"), task.getElements().getBinaryName(mains.get(0)));
        task.generate();
        exitOnErrors(diagnostics);
    }
}
