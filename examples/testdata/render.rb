# Renders a BOSH job as a Director does: ruby render.rb JOB_FOLDER OUT_FOLDER < properties.yml
require 'erb'
require 'fileutils'
require 'yaml'

# What a template can call. As in BOSH, it sees only the properties that the spec declares.
class Context
  def initialize(properties)
    @properties = properties
  end

  def p(name, *default)
    value = @properties.fetch(name)
    value.nil? ? default.fetch(0) { raise "Can't find property '#{name}'" } : value
  end

  def if_p(name)
    yield p(name) unless @properties.fetch(name).nil?
  end

  def render(text)
    ERB.new(text, trim_mode: '-').result(binding)
  end
end

job, out = ARGV
spec = YAML.load_file(File.join(job, 'spec'))
given = YAML.safe_load($stdin.read.force_encoding('UTF-8'))
context = Context.new(spec['properties'].to_h { |name, about| [name, given.fetch(name, about['default'])] })
spec['templates'].each do |source, destination|
  path = File.join(out, destination)
  FileUtils.mkdir_p(File.dirname(path))
  File.write(path, context.render(File.read(File.join(job, 'templates', source))), perm: destination.start_with?('bin/') ? 0o750 : 0o640)
end
