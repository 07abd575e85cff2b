/**
 * Does what `jcmd PID JVMTI.agent_load` does, for JDK 8, whose jcmd lacks that command. The attach
 * API is called by reflection, being outside Java SE. Usage: LoadAgent PID LIBRARY OPTIONS
 */
public class LoadAgent {
  public static void main(String[] args) throws ReflectiveOperationException {
    Class<?> api = Class.forName("com.sun.tools.attach.VirtualMachine");
    Object target = api.getMethod("attach", String.class).invoke(null, args[0]);
    api.getMethod("loadAgentPath", String.class, String.class).invoke(target, args[1], args[2]);
    api.getMethod("detach").invoke(target);
    System.out.println("return code: 0"); // Any other makes loadAgentPath throw.
  }
}
