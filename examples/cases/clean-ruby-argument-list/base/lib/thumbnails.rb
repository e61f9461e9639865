require "securerandom"

module Thumbnails
  ROOT = "/var/lib/gallery".freeze

  def self.new_id
    SecureRandom.hex(16)
  end
end
